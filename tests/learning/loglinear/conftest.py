import random

import pytest


@pytest.fixture
def save(tmp_path):
    def save(name, *lines):
        (tmp_path / name).write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
        return tmp_path / name

    return save


@pytest.fixture
def market(save):
    """Lists in which the decoder's total is noise, and the tiny feature `tm` tells how many words are right."""

    def make(name, seed, count=30):
        rng, lines, references = random.Random(seed), [], []
        for id in range(count):
            words = [f"w{seed}x{id}y{at}" for at in range(8)]
            references.append(" ".join(words))
            for rank, right in enumerate(rng.sample(range(1, 9), 8)):
                text = " ".join(words[:right] + ["bad"] * (8 - right))
                features = f"lm: {rng.gauss(-9e4, 5e3):.1f} tm: {1e-4 * (right + rng.gauss(0, 0.3)):.7f}"
                lines.append(f"{id} ||| {text} ||| {features} ||| {-rank}")
        return save(f"{name}.nbest", *lines), save(f"{name}.txt", *references)

    return make
