"""Loading a project's versions as policies."""

from backtalk.models.loading import load_policy
from backtalk.models.policy import Policy, Task
from backtalk.store import history
from backtalk.versions.manifest import Origin
from backtalk.workflows.origins import checked_pin, origin_of_version
from backtalk.workflows.workspace import Workspace


def load_origin(workspace: Workspace, origin: Origin) -> Policy:
    """Load the weights. Version 0 is pinned by its first successful load."""
    languages = workspace.settings.source_language, workspace.settings.target_language
    task = Task(*languages, origin.prompt, workspace.settings.precision)
    if origin.parent:
        workspace.shelf.require_intact(origin.parent)
        return load_policy(str(workspace.shelf.path(origin.parent)), task)
    policy = load_policy(origin.base_model, task, origin.base_revision)
    if origin.parent == 0 and checked_pin(workspace) is None:
        with workspace.database.writing() as connection:
            history.add_pin(connection, history.Pin(origin.base_model, origin.base_revision, *languages))
    return policy


def load_version(workspace: Workspace, version: int) -> Policy:
    return load_origin(workspace, origin_of_version(workspace, version))
