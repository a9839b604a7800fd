from functools import partial

from verdicts import after_failures, choices, promoted_share, useless_candidates, weekly_gains


def test_coin_flips_rarely_promote_however_often_they_are_judged_and_a_clear_preference_does():
    assert promoted_share(partial(choices, 0.5, 400), 100) <= 0.05
    assert promoted_share(partial(choices, 0.8, 100), 20) == 1


def test_useless_candidates_rarely_promote_and_real_gains_go_on_promoting():
    # With a true share of 5%, 20 runs give more than 3 promotions once in 60 times.
    assert promoted_share(useless_candidates, 20) <= 0.15
    assert promoted_share(weekly_gains, 10) >= 0.6
    assert promoted_share(partial(after_failures, 60, 5), 3) == 1
