"""`learn --controls`: the same training again, with shuffled feedback and with none."""

from dataclasses import replace

from backtalk.evaluation.credit import credit_feedback
from backtalk.evaluation.guards import Outputs
from backtalk.feedback.shuffling import shuffle_feedback, shuffle_reward
from backtalk.models.policy import Policy
from backtalk.results import Controls
from backtalk.training.method import Feedback
from backtalk.training.recipe import Lessons, Recipe
from backtalk.workflows.partition import Partition
from backtalk.workflows.policies import load_origin
from backtalk.workflows.run import CONTROLS, RunPlan
from backtalk.workflows.syllabus import Syllabus
from backtalk.workflows.translators import translate_as_served, translate_origin
from backtalk.workflows.workspace import Workspace


def run_controls(
    workspace: Workspace, plan: RunPlan, recipe: Recipe, feedback: Feedback, split: Partition, candidate: Outputs
) -> Controls:
    sources = split.evidence.judged
    start = translate_origin(workspace, plan.origin, sources, lambda: load_origin(workspace, plan.origin))
    outputs = {}
    for name in CONTROLS:
        if policy := train_control(workspace, plan, recipe, feedback, name):
            outputs[name] = translate_as_served(workspace, policy, "that control", sources)
        else:
            workspace.progress.note(f"The control “{name}” is left out, since it has nothing to train on.")
    judged = {source: split.evidence.judge[source] for source in sources}
    return credit_feedback(judged, candidate, start, outputs, workspace.settings.judge, recipe.language)


def train_control(workspace: Workspace, plan: RunPlan, recipe: Recipe, feedback: Feedback, name: str) -> Policy | None:
    """Return the control's model; None if the control leaves nothing to learn from."""
    policy, seed = load_origin(workspace, plan.origin), plan.request.seed

    def teach(page: Feedback) -> tuple[Feedback, Lessons]:
        if name == "none":
            return page, recipe.without_feedback(page)
        shuffled = shuffle_feedback(page.values(), seed)
        return shuffled, replace(recipe, reward=recipe.reward and shuffle_reward(recipe.reward, seed)).lessons(shuffled)

    syllabus = Syllabus(workspace, plan, policy, feedback, teach, control=name)
    if not syllabus.first_usable().rounds:
        return None
    syllabus.train(plan.seconds)
    return policy
