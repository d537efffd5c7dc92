"""Each place that serves Claude: its client, its names for models and its prices.

The SDK's clients find their own credentials.
"""

import os
import re
from functools import cached_property
from typing import Any, cast

import anthropic

from ctx_kernel.errors import CtxError
from ctx_kernel.model import catalog
from ctx_kernel.model.failures import Cures
from ctx_kernel.model.hosted import NO_KEY, shown

_REGIONAL_PRICE, _GOVCLOUD_PRICE = 1.1, 1.2  # times the price at a global endpoint
_SET_MODEL = '%config CtxKernel.model = "…"'


class Provider:
    """Anthropic, or any server that speaks its API."""

    cures = Cures(
        credentials="Check ANTHROPIC_API_KEY and ANTHROPIC_BASE_URL, or your Anthropic profile.",
        address="Check your network and ANTHROPIC_BASE_URL.",
        model=f"Check ANTHROPIC_BASE_URL and {_SET_MODEL}.",
    )
    has_credentials = True
    takes_key = True  # whether the user can paste a key

    def __init__(self, options: dict[str, Any]) -> None:
        sdk = anthropic.Anthropic(**options)
        self.has_credentials = bool(sdk.api_key or sdk.auth_token or sdk.credentials)
        self.sdk = sdk if self.has_credentials else sdk.with_options(api_key=NO_KEY)
        if sdk.api_key and (workspace := os.environ.get("ANTHROPIC_WORKSPACE_ID", "").strip()):
            self.sdk = sdk.with_options(default_headers={"anthropic-workspace-id": workspace})

    @property
    def destination(self) -> str:
        return url_of(self.sdk)

    def client_for(self, model: str) -> anthropic.Anthropic:
        return self.sdk

    def describe(self, model: str) -> dict[str, Any]:
        """Describe a model of a cloud, which has no Models API. Return {} to ask the server."""
        return {}


class Bedrock(Provider):
    """Mantle serves plain ids. The runtime endpoint serves those that name a geography."""

    cures = Cures(
        credentials="Check AWS_REGION and your AWS credentials; without an API key, install "
        "anthropic[bedrock].",
        address="Check your network and AWS_REGION.",
        model="Check that your account may use the model in AWS_REGION, or give its Bedrock id, "
        f"such as global.anthropic.claude-sonnet-5-5, with {_SET_MODEL}.",
    )

    def __init__(self, options: dict[str, Any]) -> None:
        mantle = anthropic.AnthropicBedrockMantle(**options)
        # The cloud clients share no base class with Anthropic's, but have all that we use.
        self.sdk = cast(anthropic.Anthropic, mantle)
        self.takes_key = bool(mantle.api_key)
        self._region = mantle.aws_region or ""
        self._mantle_url = os.environ.get("ANTHROPIC_BEDROCK_MANTLE_BASE_URL")
        self._runtime_url = os.environ.get("ANTHROPIC_BEDROCK_BASE_URL")
        # Whoever has set up one proxy would not want some requests to go around it.
        self._one_endpoint = bool(self._mantle_url and not self._runtime_url)

    @property
    def destination(self) -> str:
        if self._one_endpoint:
            return url_of(self.sdk)
        if self._runtime_url:
            return f"{url_of(self.sdk)} and {url_of(self._runtime)}"
        return f"Amazon Bedrock in {self._region}"

    def client_for(self, model: str) -> anthropic.Anthropic:
        return self.sdk if self._one_endpoint or model.startswith("anthropic.") else self._runtime

    def describe(self, model: str) -> dict[str, Any]:
        if model.startswith("claude-"):
            model = f"{self._geography(catalog.claude_in(model))}anthropic.{model}"
        factor = 1 if model.startswith("global.") else _REGIONAL_PRICE
        if self._region.startswith("us-gov-"):
            factor = _GOVCLOUD_PRICE
        return {"model": model, "price_factor": factor}

    def _geography(self, claude: str) -> str:
        """Return the prefix that keeps requests nearest the region, or "" for Mantle's models."""
        on_mantle = not catalog.is_current(claude) or self._region == "us-gov-west-1"
        on_mantle |= claude in ("claude-opus-5-5", "claude-fable-5", "claude-mythos-5")
        if self._one_endpoint:
            on_mantle = "bedrock-runtime" not in url_of(self.sdk)
        if on_mantle:
            return ""
        found = re.match(r"(us-gov|us|eu)-", self._region)
        return f"{found[1]}." if found else "global."

    @cached_property
    def _runtime(self) -> anthropic.Anthropic:
        if not self.takes_key:  # Only this client signs requests for the runtime.
            signing = anthropic.AnthropicBedrock(aws_region=self._region, max_retries=0)
            return cast(anthropic.Anthropic, signing)
        # That client needs botocore to read a stream. With a key, the Messages API does not.
        host = self._runtime_url or f"https://bedrock-runtime.{self._region}.amazonaws.com"
        return self.sdk.with_options(base_url=f"{host.rstrip('/')}/anthropic")


class Vertex(Provider):
    cures = Cures(
        credentials="Check CLOUD_ML_REGION, ANTHROPIC_VERTEX_PROJECT_ID and your Google "
        "credentials, and install anthropic[vertex].",
        address="Check your network and CLOUD_ML_REGION.",
        model="Check that ANTHROPIC_VERTEX_PROJECT_ID may use the model in CLOUD_ML_REGION, and "
        f"{_SET_MODEL}.",
    )
    takes_key = False

    def __init__(self, options: dict[str, Any]) -> None:
        vertex = anthropic.AnthropicVertex(**options)
        self.sdk, self._region = cast(anthropic.Anthropic, vertex), vertex.region

    def describe(self, model: str) -> dict[str, Any]:
        return {"model": model, "price_factor": 1 if self._region == "global" else _REGIONAL_PRICE}


def start(name: str, options: dict[str, Any]) -> Provider:
    kind = {"anthropic": Provider, "bedrock": Bedrock, "vertex": Vertex}[name]
    try:
        return kind(options | {"max_retries": 0})
    except (anthropic.AnthropicError, ValueError, ImportError) as error:
        cure = kind.cures.credentials
        raise CtxError(f"The {name} client cannot start: {error}\n{cure}") from None


def url_of(sdk: anthropic.Anthropic) -> str:
    return shown(sdk.base_url)
