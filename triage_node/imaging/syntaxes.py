"""The transfer syntaxes that can be read."""

from pydicom import uid

NATIVE = (
    uid.ExplicitVRLittleEndian,
    uid.ImplicitVRLittleEndian,
    uid.DeflatedExplicitVRLittleEndian,
    uid.ExplicitVRBigEndian,
)
LOSSLESS = (
    uid.JPEGLosslessSV1,
    uid.JPEGLossless,
    uid.JPEGLSLossless,
    uid.HTJ2KLossless,
    uid.HTJ2KLosslessRPCL,
    uid.JPEG2000Lossless,
    uid.RLELossless,
)
LOSSY = (
    uid.JPEGLSNearLossless,
    uid.HTJ2K,
    uid.JPEG2000,
    uid.JPEGExtended12Bit,
    uid.JPEGBaseline8Bit,
)

# In order of preference, so that no sender is asked to compress a film with loss.
TRANSFER_SYNTAXES = (*NATIVE, *LOSSLESS, *LOSSY)
