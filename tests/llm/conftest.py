import os
from contextlib import ExitStack

import pytest
from fake_model import APIS, FakeModel


@pytest.fixture(autouse=True)
def no_provider_settings(monkeypatch):
    for name in [name for name in os.environ if name.startswith(("OPENAI_", "ANTHROPIC_"))]:
        monkeypatch.delenv(name)


@pytest.fixture
def serve(no_provider_settings):
    """Start a scripted server that stops when the test ends."""
    with ExitStack() as servers:
        yield lambda *steps: servers.enter_context(FakeModel(*steps))


@pytest.fixture(params=APIS)
def api(request):
    return request.param
