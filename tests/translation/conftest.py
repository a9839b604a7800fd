import pytest

from backtalk.translation.engine import Engine, EngineContext, EngineSettings
from backtalk.translation.pipeline import Pipeline


@pytest.fixture(scope="session")
def pipeline_of():
    """Make a pipeline whose engine applies a function to each sentence. `with_beam` replaces it for a beam above 1."""

    def make(function, with_beam=None, target="de"):
        class FunctionEngine(Engine):
            def translate(self, sentences):
                return list(map(function, sentences))

            def search(self, sentences, beam, advance):
                return [((with_beam if beam > 1 and with_beam else function)(each), True) for each in sentences]

        settings = EngineSettings("", "", None, None, "en", target, "auto", "auto")
        return Pipeline(FunctionEngine(settings, EngineContext("", None, print, None)))

    return make
