"""`Project.campaigns`."""

from collections.abc import Mapping, Sequence
from typing import Any

from backtalk.errors import InputError
from backtalk.project.paths import StrPath, optional_path
from backtalk.results import Judgement
from backtalk.results.serving import CampaignInfo, Link
from backtalk.settings import DEFAULT_PORT
from backtalk.storage.database import campaigns
from backtalk.workflows.workspace import Workspace, plain_errors


class Campaigns:
    """Annotation tasks, which `serve` shows to people. Their answers are trusted feedback."""

    def __init__(self, workspace: Workspace):
        self._workspace = workspace

    @plain_errors()
    def create(
        self,
        name: str,
        file: StrPath | None = None,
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
        marker: int | None = None,
        method: str | None = None,
        budget: float | None = None,
        frozen: StrPath | None = None,
        settings: Mapping[str, Any] | None = None,
    ) -> CampaignInfo:
        """Share items out among annotators.

        Args:
            file: the sentences. Without it, they are the latest that the project has seen.
            mode: `stars`, `ab`, `marking`, `correction`, `choice` or `verify`; or `online` or `regulated`, whose
                tasks `learn` makes as it goes.
            version: translates the sentences, even if the file has translations.
            against: a second version, to compare with.
            size: the most items to take.
            overlap: the share of the items that every annotator sees.
            repeat: the share of their items that each annotator sees twice.
            contrast: take the pairs that differ most in quality and least in length.
            survey: end with questions about the task.
            marker: this marker proposes marks.
            method: for `online`: `er` unless given.
            budget: the effort that a live campaign may spend.
            frozen: a saved regulator, which then learns no more.
            settings: values that replace those of the `[online]` table for this campaign.
        """
        options = {option: value for option, value in locals().items() if option != "self"}
        from backtalk.workflows.campaigns.creating import CampaignOptions, create_campaign

        return create_campaign(self._workspace, CampaignOptions.parse(options, "The new campaign"))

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

    @plain_errors()
    def learn(self, name: str, *, dev: StrPath | None = None, keep: StrPath | None = None) -> Judgement:
        """Run a live campaign's learner until the campaign ends, and judge the result. A second call resumes."""
        from backtalk.workflows.campaigns.live_campaign import learn_live

        return learn_live(self._workspace, name, optional_path(dev), optional_path(keep))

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
