"""Two processes must train as one does. Run as a script, this file is one of the two."""

import json
import os
import signal
import socket
import subprocess
import sys
from contextlib import ExitStack, nullcontext, suppress
from pathlib import Path

import pytest
import torch
import toy
from safetensors.torch import load_file
from torch.distributed.tensor import DTensor

from backtalk import Progress, Project
from backtalk.learning.training.distributed import connected, join_jobs
from backtalk.learning.training.optimizer import Optimizer
from backtalk.models.launch import is_first_process, shards_weights

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(sys.platform != "linux", reason="the loopback interface is named as on Linux"),
]

CORRECTIONS = toy.corrections("du", 0, 24)
RATINGS = [
    {"source": source, "translation": text, "rating": rating}
    for style, rating in (("du", 5), ("Sie", 1))
    for source, text in toy.pairs(style, 0, 24)
]
QUERIES = [{"source": source, "translation": text, "query": text[:-1]} for source, text in toy.pairs("du", 0, 16)]
# The running baseline is that of the whole batch, so processes that each kept one would train differently.
RL = {"temperature": 1, "baseline": "running", "kl": 0.1}
ADAPTERS = {"lora_rank": 4, "piece_tokens": 90}

# Each case is a tiny model's family (None for the trained T5), the feedback, the settings and other options of `learn`.
DDP_CASES = {
    "supervised": (None, CORRECTIONS, {"page_records": 13}, {"method": "mle"}),
    "baseline": (None, CORRECTIONS, RL, {"method": "rl"}),
    "function": (None, CORRECTIONS, ADAPTERS, {"method": "mix", "reward": lambda source, text: text.count("du")}),
    "estimator": (None, RATINGS, {"update_estimator": True}, {"method": "dc"}),
    "second round": (None, QUERIES, {}, {}),
    "controls": (None, CORRECTIONS, {}, {"controls": True, "minutes": 60, "dev": "dev.jsonl"}),
    "interrupted": (None, CORRECTIONS, RL | {"batch_tokens": 120}, {"method": "rl"}),
    "marian": ("marian", RATINGS, {"train_embeddings": True}, {"method": "dpm"}),
}
FSDP_CASES = {
    "baseline": (None, CORRECTIONS, RL | ADAPTERS | {"recompute": True}, {"method": "rl", "dev": "dev.jsonl"}),
    "interrupted": (None, QUERIES, ADAPTERS | {"batch_tokens": 120}, {}),
    "bart": ("bart", CORRECTIONS, ADAPTERS | {"kl": 0.1, "recompute": True}, {"method": "mle"}),
    "gpt2": ("gpt2", CORRECTIONS[:8], ADAPTERS, {"method": "mle"}),
}


def learn(project, case):
    _, _, settings, options = case
    project.learn(settings={"epochs": 1, "learning_rate": 1e-3} | settings, **options)


class CtrlC(Progress):
    """Interrupts training late enough for `auto` to be in its second round."""

    def task(self, description):
        training = description.startswith("Training")
        return nullcontext(lambda share: signal.raise_signal(signal.SIGINT) if training and share > 0.6 else None)


def check_shards_before_each_update():
    update = Optimizer.step

    def checked(self, loss, rate):
        weights = [weight for name, weight in self._policy.model.named_parameters() if "base_layer.weight" in name]
        assert weights
        assert all(
            isinstance(weight, DTensor) and 2 * weight.to_local().numel() == weight.numel() for weight in weights
        )
        return update(self, loss, rate)

    Optimizer.step = checked


def run_as_one_of_two():
    if shards_weights():
        check_shards_before_each_update()
    with connected():
        if not is_first_process():
            with pytest.raises(KeyboardInterrupt):
                join_jobs()
            join_jobs()
            return
        for name, case in (FSDP_CASES if shards_weights() else DDP_CASES).items():
            if name == "interrupted":
                with pytest.raises(KeyboardInterrupt):
                    learn(Project.open(name, progress=CtrlC()), case)
                Project.open(name).learn(resume=True)
            else:
                learn(Project.open(name), case)


def free_port():
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        return str(free.getsockname()[1])


def run_on_two_nodes(folder, arguments, environment=lambda rank: {}):
    """Run Python twice: in `folder`, and in an empty one. Return each exit status, standard output and error output."""
    folders = [folder, folder / "empty"]
    folders[1].mkdir(exist_ok=True)
    common = {"CUDA_VISIBLE_DEVICES": "", "GLOO_SOCKET_IFNAME": "lo", "PYTHONPATH": str(Path(toy.__file__).parent)}
    with ExitStack() as stack:
        nodes = []
        for rank, directory in enumerate(folders):
            out, err = (stack.enter_context((folder / f"{rank}.{name}").open("w")) for name in ("out", "err"))
            variables = os.environ | common | environment(rank)
            nodes.append(
                subprocess.Popen(
                    [sys.executable, *arguments(rank)], cwd=directory, env=variables, stdout=out, stderr=err
                )
            )
            stack.callback(nodes[-1].terminate)
        with suppress(subprocess.TimeoutExpired):
            for node in nodes:
                node.wait(timeout=400)
    assert not list(folders[1].iterdir())
    return [
        (node.returncode, *((folder / f"{rank}.{name}").read_text() for name in ("out", "err")))
        for rank, node in enumerate(nodes)
    ]


def rank_variables(port, **more):
    shared = {"WORLD_SIZE": "2", "LOCAL_RANK": "0", "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": port, **more}
    return lambda rank: shared | {"RANK": str(rank)}


def relative_difference(model, project):
    """Return how far version 2 is from version 1, relative to how far version 1 is from the model."""
    folders = model, project.path / "versions/1", project.path / "versions/2"
    start, alone, together = (load_file(folder / "model.safetensors") for folder in folders)
    # A key's bias has no effect, so its gradient is rounding noise, which Adam scales up to a full step.
    names = [name for name in start if not name.endswith("k_proj.bias")]

    def distance(weights):
        return torch.cat([(weights[name] - alone[name]).flatten() for name in names]).norm().item()

    return distance(together) / distance(start)


@pytest.mark.parametrize("fsdp", [False, True], ids=["DDP", "FSDP"])
def test_two_processes_give_the_update_that_one_does(
    fsdp, new_project, wavering_model, tiny_folder, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    # It has enough sources for some to select the checkpoint.
    toy.write_jsonl(tmp_path / "dev.jsonl", toy.corrections("du", 100, 175))
    trained = {}
    for name, case in (FSDP_CASES if fsdp else DDP_CASES).items():
        model = tiny_folder(case[0]) if case[0] else wavering_model
        trained[name] = model, new_project(model, *case[1], name=name)
        with (trained[name][1].path / "backtalk.toml").open("a") as file:
            file.write('[reward]\nnetwork = "cnn"\nepochs = 1\n')
        learn(trained[name][1], case)
    environment = rank_variables(free_port(), ACCELERATE_USE_FSDP=str(fsdp))
    results = run_on_two_nodes(tmp_path, lambda rank: [__file__], environment)
    assert [status for status, _, _ in results] == [0, 0], "\n".join(errors for _, _, errors in results)
    differences = {name: relative_difference(*pair) for name, pair in trained.items()}
    assert differences == pytest.approx(dict.fromkeys(trained, 0), abs=0.002)


def test_accelerate_launches_two_nodes_of_which_one_has_no_project(new_project, wavering_model, tmp_path):
    project, port = new_project(wavering_model, *CORRECTIONS), free_port()
    project.learn(settings={"epochs": 1})

    def arguments(rank):
        launch = f"--multi_gpu --num_machines 2 --num_processes 2 --machine_rank {rank} --main_process_ip 127.0.0.1"
        command = "-m backtalk learn -C project --set epochs=1 --json"
        return f"-m accelerate.commands.launch {launch} --main_process_port {port} {command}".split()

    first, second = run_on_two_nodes(tmp_path, arguments)
    assert (first[0], second[0]) == (0, 0), first[2] + second[2]
    assert (json.loads(first[1])["version"], second[1]) == (2, "")
    assert relative_difference(wavering_model, project) < 0.002


@pytest.mark.parametrize(
    ("options", "message"),
    [(["-C", "nowhere"], "nowhere"), (["-C", "project", "--method", "rl", "--reward", "operator:add"], "operator:add")],
    ids=["before training", "during training"],
)
def test_an_error_in_the_first_process_ends_the_second(options, message, new_project, wavering_model, tmp_path):
    new_project(wavering_model, *CORRECTIONS)
    first, second = run_on_two_nodes(
        tmp_path, lambda rank: ["-m", "backtalk", "learn", *options], rank_variables(free_port())
    )
    assert (first[0], second[0]) == (2, 1), first[2] + second[2]
    assert message in first[2].splitlines()[-1]
    assert ("Training on" in first[2]) == ("--reward" in options)
    assert "Error: Another process of this launch has stopped" in second[2]


if __name__ == "__main__":
    run_as_one_of_two()
