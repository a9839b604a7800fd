"""`Project.trial`, which starts, follows and stops trials."""

from backtalk.workflows.workspace import Workspace


class Trials:
    def __init__(self, workspace: Workspace):
        self._workspace = workspace
