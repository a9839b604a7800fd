"""`Project.campaigns`, which creates and runs annotation campaigns."""

from collections.abc import Mapping, Sequence
from typing import Any

from backtalk.errors import InputError
from backtalk.project.standalone import StrPath, optional_path
from backtalk.results import Judgement
from backtalk.results.serving import CampaignInfo, Link
from backtalk.settings import DEFAULT_PORT
from backtalk.storage.database import campaigns
from backtalk.workflows.workspace import Workspace, plain_errors


class Campaigns:
    """The project's campaigns: sets of tasks that `serve` shows to annotators, whose answers are trusted feedback."""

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
        """Create a campaign, and assign its items to the annotators.

        Args:
            file: the sentences to annotate. The default is the latest sentences that the project has seen.
            mode: `stars`, `ab`, `marking`, `correction`, `choice` or `verify`. The modes `online` and `regulated`
                create a live campaign, whose tasks `learn` creates while it runs.
            version: the version that translates the sentences, even if the file has translations.
            against: a second version, to compare with.
            size: the maximum number of items.
            overlap: the share of the items that every annotator sees.
            repeat: the share of their items that each annotator sees twice.
            contrast: select the pairs that differ most in quality and least in length.
            survey: end with questions about the task.
            marker: the number of a trained marker that proposes error marks.
            method: the learning method of the mode `online`. The default is `er`.
            budget: the annotation effort that a live campaign may spend.
            frozen: a saved regulator, which is used without further training.
            settings: values that override the `[online]` table for this campaign.
        """
        options = {option: value for option, value in locals().items() if option != "self"}
        from backtalk.workflows.campaigns.creating import CampaignOptions, create_campaign

        return create_campaign(self._workspace, CampaignOptions.parse(options, "The new campaign"))

    def links(
        self, name: str, *, url: str | None = None, annotator: str | None = None, revoke: bool = False
    ) -> list[Link]:
        """Make a private link for each annotator, or only for `annotator`. Earlier links work unless `revoke` is set.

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
        """Learn from a live campaign until it ends, and judge the result. Call this again to resume."""
        from backtalk.workflows.campaigns.live_campaign import learn_live

        return learn_live(self._workspace, name, optional_path(dev), optional_path(keep))

    def progress(self, name: str) -> CampaignInfo:
        with self._workspace.database.reading() as connection:
            return campaigns.find_campaign(connection, name)

    def close(self, name: str) -> CampaignInfo:
        """Stop accepting answers. The answers given so far are kept."""
        with self._workspace.database.writing() as connection:
            campaigns.close_campaign(connection, name)
            return campaigns.find_campaign(connection, name)

    def list(self) -> list[CampaignInfo]:
        with self._workspace.database.reading() as connection:
            return campaigns.list_campaigns(connection)
