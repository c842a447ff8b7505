"""How to store a film in each transfer syntax: with DCMTK's converters, where there is one."""

import subprocess

import imagecodecs
from pydicom import uid

from tests.films import save
from tests.needs import program

BY_DCMTK = {
    uid.ExplicitVRLittleEndian: "dcmconv +te",
    uid.ImplicitVRLittleEndian: "dcmconv +ti",
    uid.ExplicitVRBigEndian: "dcmconv +tb",
    uid.DeflatedExplicitVRLittleEndian: "dcmconv +td",
    uid.RLELossless: "dcmcrle",
    uid.JPEGLosslessSV1: "dcmcjpeg +e1 +fs 16",
    uid.JPEGLossless: "dcmcjpeg +el",
    uid.JPEGLSLossless: "dcmcjpls +el",
}
LOSSY_BY_DCMTK = {
    uid.JPEGBaseline8Bit: "dcmcjpeg +eb +q 95",
    uid.JPEGExtended12Bit: "dcmcjpeg +ee",
    uid.JPEGLSNearLossless: "dcmcjpls +en",
}
BY_IMAGECODECS = {
    uid.JPEG2000Lossless: lambda pixels: imagecodecs.jpeg2k_encode(pixels, codecformat="j2k"),
    uid.JPEG2000: lambda pixels: imagecodecs.jpeg2k_encode(pixels, codecformat="jp2"),
    uid.HTJ2KLossless: lambda pixels: imagecodecs.htj2k_encode(pixels, reversible=True),
    uid.HTJ2KLosslessRPCL: lambda pixels: imagecodecs.htj2k_encode(pixels, reversible=True),
    uid.HTJ2K: lambda pixels: imagecodecs.htj2k_encode(pixels, reversible=True),
}


def convert(dataset, command, folder):
    name, *options = command.split()
    source = save(dataset, folder / "source")
    subprocess.run([program(name), *options, source, folder / "converted"], check=True)
    return folder / "converted"
