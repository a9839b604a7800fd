"""`Project.trial`, which starts, follows and stops trials."""

from backtalk.results.trials import Trial
from backtalk.workflows.workspace import Workspace, plain_errors


class Trials:
    """Trials on the project's servers, one at a time. A running server sees a change within a second."""

    def __init__(self, workspace: Workspace):
        self._workspace = workspace

    @plain_errors()
    def start(self, version: int, *, share: float = 0.5) -> Trial:
        """Show `version` to a share of the visitors, until their feedback promotes it or finds it worse."""
        from backtalk.workflows.trials.running import start_trial

        return start_trial(self._workspace, version, share)

    @plain_errors()
    def status(self) -> Trial:
        """Return the running trial, or else the last one."""
        from backtalk.workflows.trials.running import trial_status

        return trial_status(self._workspace)

    @plain_errors()
    def stop(self) -> Trial:
        """End the running trial without a verdict. The current version stays."""
        from backtalk.workflows.trials.running import stop_trial

        return stop_trial(self._workspace)
