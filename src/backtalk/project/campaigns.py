"""`Project.campaigns`."""

from collections.abc import Sequence
from os import PathLike

from backtalk.errors import InputError
from backtalk.results.serving import CampaignInfo, Link
from backtalk.settings import DEFAULT_PORT
from backtalk.store import campaigns
from backtalk.workflows.workspace import Workspace, plain_file_errors


class Campaigns:
    """Annotation tasks, which `serve` shows to people. Their answers are trusted feedback."""

    def __init__(self, workspace: Workspace):
        self._workspace = workspace

    @plain_file_errors()
    def create(
        self,
        name: str,
        file: str | PathLike[str] | None = None,
        *,
        mode: str,
        annotators: Sequence[str],
        version: int | None = None,
        against: int | None = None,
        size: int | None = None,
        overlap: float = 0.2,
        repeat: float = 0.1,
        contrast: bool = False,
        instructions: str | None = None,
        survey: bool = False,
        seed: int | None = None,
    ) -> CampaignInfo:
        """Share items out among annotators.

        Args:
            file: the sentences. Without it, they are the latest that the project has seen.
            mode: `stars`, `ab`, `marking`, `correction`, `choice` or `verify`.
            version: translates the sentences, even if the file has translations.
            against: a second version, to compare with.
            size: the most items to take.
            overlap: the share of the items that every annotator sees.
            repeat: the share of their items that each annotator sees twice.
            contrast: take the pairs that differ most in quality and least in length.
            survey: end with questions about the task.
        """
        options = {option: value for option, value in locals().items() if option != "self"}
        from backtalk.workflows.campaigning import Brief, create_campaign

        return create_campaign(self._workspace, Brief.parse(options, "The new campaign"))

    def links(
        self, name: str, *, url: str | None = None, annotator: str | None = None, revoke: bool = False
    ) -> list[Link]:
        """Make a private link for each annotator, or for one. Earlier links go on working, unless `revoke` is set.

        `url` is the server's address as the annotators reach it.
        """
        url = url or f"http://127.0.0.1:{DEFAULT_PORT}"
        if not url.startswith(("http://", "https://")):
            raise InputError(f"--url must begin with http:// or https://, not {url!r}.")
        with self._workspace.database.writing() as connection:
            people = [each.name for each in campaigns.find_campaign(connection, name).annotators]
            return [
                Link(each, f"{url.rstrip('/')}/annotate#{campaigns.add_link(connection, name, each, revoke)}")
                for each in (people if annotator is None else [annotator])
            ]

    def progress(self, name: str) -> CampaignInfo:
        with self._workspace.database.reading() as connection:
            return campaigns.find_campaign(connection, name)

    def close(self, name: str) -> CampaignInfo:
        """Take no more answers. Those given stay."""
        with self._workspace.database.writing() as connection:
            campaigns.close_campaign(connection, name)
            return campaigns.find_campaign(connection, name)

    def list(self) -> list[CampaignInfo]:
        with self._workspace.database.reading() as connection:
            return campaigns.list_campaigns(connection)
