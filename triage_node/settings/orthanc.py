"""The settings of Orthanc's labels, and of pictures for viewers."""

from contextlib import suppress
from typing import Annotated, Self

from pydantic import AfterValidator, HttpUrl, SecretStr, TypeAdapter, model_validator

from triage_node.peers import check_ae_title
from triage_node.settings.kinds import Group, Location, each


def _check_url(text: str) -> str:
    """A refused one is not quoted, as it may hold a password."""
    if "@" in text:
        raise ValueError("must hold no login; use orthanc_user and orthanc_password")
    with suppress(ValueError):
        url = TypeAdapter(HttpUrl).validate_python(text)
        if url.port and url.query is None and url.fragment is None:
            (url.host or "").encode("idna")  # raises where a look-up would
            return str(url)
    raise ValueError("must be a URL such as http://10.0.0.5:8042 or https://pacs/orthanc")


class Orthanc(Group):
    """Labels and pictures."""

    orthanc_url: Annotated[str, AfterValidator(_check_url)] | None = None
    """The REST API of an Orthanc 1.12 or later, in which each study gets its priority as a
    [label](orthanc.md#labels)."""
    orthanc_user: str = ""
    """The user as whom the node logs in, if Orthanc asks for one."""
    orthanc_password: SecretStr | None = None
    """That user's password."""
    orthanc_trusted: Location | None = None
    """For an `https` URL, the PEM certificates to trust in place of the system's."""
    pictures: Annotated[tuple[str, ...], each(check_ae_title)] = ()
    """The AE titles in `pacs` that also get a [picture](orthanc.md#pictures) of a flagged film."""

    @model_validator(mode="after")
    def _orthanc_is_whole(self) -> Self:
        if bool(self.orthanc_user) != (self.orthanc_password is not None):
            raise ValueError("set both orthanc_user and orthanc_password, or neither")
        if self.orthanc_trusted and not (self.orthanc_url or "").startswith("https:"):
            raise ValueError("orthanc_trusted needs an orthanc_url that begins with https")
        return self
