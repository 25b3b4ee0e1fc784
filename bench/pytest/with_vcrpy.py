"""A plugin that gives each test a vcrpy cassette. It matches bodies, as retake does."""

import pytest
import vcr

recorder = vcr.VCR(match_on=["method", "uri", "body"], filter_headers=["authorization"], record_mode="once")


@pytest.fixture(autouse=True)
def cassette(request):
    with recorder.use_cassette(f"vcrpy/{request.node.name}.yaml"):
        yield
