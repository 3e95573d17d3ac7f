"""The scripts that a researcher would start from."""

import influential_rows
import solved_head
import tune_penalties


def test_tuning_penalises_the_useless_columns():
    l2, before, after = tune_penalties.main()
    assert after < 0.95 * before
    assert sorted(l2[tune_penalties.USEFUL :])[10] > 10 * max(l2[: tune_penalties.USEFUL])


def test_the_most_harmful_rows_have_flipped_labels():
    assert sum(influential_rows.main() < influential_rows.FLIPPED) >= 7


def test_features_are_learned_through_the_solved_head():
    before, after = solved_head.main()
    assert before < 0.75 < 0.9 < after
