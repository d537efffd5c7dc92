"""A stand-in for each of the three APIs, and how to point a kernel or a desk at it."""

import os

from tests.conftest import quiet_side_jobs
from tests.standin import StandIn
from tests.standin.flavours import OpenAI

APIS = ["messages", "chat", "responses"]


def stand_in_for(name, window=200_000, **options):
    api = StandIn(window, "anthropic" if name == "messages" else OpenAI(**options))
    quiet_side_jobs(api)
    api.name = name
    return api


def variables_for(api):
    if api.name == "messages":
        return {"ANTHROPIC_BASE_URL": api.url, "ANTHROPIC_API_KEY": api.key}
    return {"OPENAI_BASE_URL": f"{api.url}/v1", "OPENAI_API_KEY": api.key}


def settings_for(api):
    if api.name == "messages":
        return {"provider": "anthropic", "model": "claude-sonnet-5-6"}
    return {"provider": "openai", "model": "gpt-6.2-sol", "openai_api": api.name}


def move(desk, api):
    desk.api = api
    os.environ.update(variables_for(api))
    for name, value in settings_for(api).items():
        setattr(desk.settings, name, value)
