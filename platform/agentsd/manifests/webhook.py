"""How a webhook's deliveries are checked and answered."""

from typing import Annotated, Literal, Self, TypeAlias

from pydantic import BeforeValidator, Field, model_validator

from agentsd.manifests.fields import Duration, SecretName, Section, listed

HeaderName: TypeAlias = Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_.-]{0,99}$")]
_SecretNames: TypeAlias = Annotated[
    list[SecretName], BeforeValidator(listed, json_schema_input_type=SecretName | list[SecretName])
]

_ONLY_FOR = {
    "header": ("hmac", "bearer"),
    **dict.fromkeys(("algorithm", "encoding", "prefix", "timestamp_header", "signed"), ("hmac",)),
    "tolerance": ("stripe", "slack", "standard", "hmac"),
}


class Webhook(Section):
    """Starts a run for each delivery to `POST /hooks/NAME`."""

    verify: Literal["github", "stripe", "slack", "standard", "hmac", "bearer", "none"] = Field(
        description="How a delivery proves its sender. `standard` is Standard Webhooks. `none` lets anyone in."
    )
    secret: _SecretNames = Field(
        [], description="The name of the secret that deliveries are signed with, or several while one is rotated."
    )
    tolerance: Duration = Field(
        300.0, gt=0, le=86400, description="How far a signed timestamp may be from this machine's clock."
    )
    id_header: HeaderName | None = Field(
        None, description="The header that names a delivery, in place of the sender's usual id."
    )
    header: HeaderName | None = Field(
        None, description="For `hmac`, the header of the signature. For `bearer`, one that holds the bare token."
    )
    algorithm: Literal["sha1", "sha256", "sha384", "sha512"] = Field("sha256", description="For `hmac`: the hash.")
    encoding: Literal["hex", "base64"] = Field("hex", description="For `hmac`: how the signature is written.")
    prefix: str = Field(
        "", pattern=r"^[^\s,]*$", description="For `hmac`: what stands before the signature, such as `sha256=`."
    )
    timestamp_header: HeaderName | None = Field(
        None, description="For `hmac`: the header of a signed timestamp, in seconds since 1970."
    )
    signed: str = Field(
        "{timestamp}.{body}", description="For `hmac` with `timestamp_header`: the text that is signed."
    )
    wait: Duration | None = Field(
        None, gt=0, le=600, description="Answers with the run's output, if the run ends within this long."
    )

    @model_validator(mode="after")
    def _has_its_secret(self) -> Self:
        if self.verify != "none" and not self.secret:
            raise ValueError(f"`verify: {self.verify}` needs `secret`")
        if self.verify == "none" and self.secret:
            raise ValueError("`verify: none` checks nothing, so it takes no `secret`")
        return self

    @model_validator(mode="after")
    def _every_option_has_an_effect(self) -> Self:
        chosen = [name for name in _ONLY_FOR if getattr(self, name) != Webhook.model_fields[name].default]
        for name in chosen:
            if self.verify not in _ONLY_FOR[name]:
                raise ValueError(f"`{name}` has no effect with `verify: {self.verify}`")
            if self.verify == "hmac" and name in ("signed", "tolerance") and not self.timestamp_header:
                raise ValueError(f"`{name}` needs `timestamp_header`")
        if self.verify == "hmac" and not self.header:
            raise ValueError("`verify: hmac` needs `header`, the one that holds the signature")
        if self.signed.count("{timestamp}") != 1 or self.signed.count("{body}") != 1:
            raise ValueError("`signed` holds {timestamp} and {body}, once each")
        return self
