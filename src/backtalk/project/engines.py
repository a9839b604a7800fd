"""`Project.engine`, which adds outside engines as versions."""

from backtalk.results import VersionInfo
from backtalk.settings import NewEngine
from backtalk.workflows.versions.switching import list_versions
from backtalk.workflows.workspace import Workspace, plain_errors


class Engines:
    def __init__(self, workspace: Workspace):
        self._workspace = workspace

    @plain_errors()
    def add(
        self,
        engine: str,
        *,
        url: str,
        model: str | None = None,
        key_variable: str | None = None,
        style: str | None = None,
    ) -> VersionInfo:
        """Add a translation service as a version, without making it current. The service is not contacted yet.

        Args:
            engine: `openai`, `libretranslate` or `deepl`.
            key_variable: the environment variable that holds the key, in place of the engine's usual one.
            style: a note for a language model, in place of the project's `style`.
        """
        new = NewEngine.of(engine=engine, url=url, model=model, key_variable=key_variable, style=style)
        from backtalk.workflows.versions.outside import add_engine

        number = add_engine(self._workspace, new)
        return next(each for each in list_versions(self._workspace) if each.version == number)
