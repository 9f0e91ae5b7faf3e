import pytest

from splat_slam.sensor.pairing import COLOR, DEPTH, Pairer


def feed(events):
    """Events such as "c100 d115" are colour and depth images with their stamps in milliseconds."""
    pairer = Pairer(0.02)
    pairs = [pairer.add(COLOR if each[0] == "c" else DEPTH, int(each[1:]) * 10**6, each) for each in events.split()]
    return " ".join(color + depth for new in pairs for color, depth in new), dict(pairer.dropped)


@pytest.mark.parametrize(
    ("events", "pairs", "dropped"),
    [
        ("c100 d115 d148 c133", "c100d115 c133d148", {}),
        ("d78 d89 c100 d100 c111 d111", "c100d100 c111d111", {}),
        ("d116 c100 c133", "c100d116 c133d116", {}),
        ("c100 c100 d100 c133 d133 d133", "c100d100 c133d133", {"repeated stamps": 2}),
        ("d100 c100 d100 c110", "c100d100 c110d100", {"repeated stamps": 1}),
        ("c0 d0 c100 d100", "c100d100", {"zero stamps": 2}),
        ("c133 d133 c100 d100 c166 d166", "c133d133 c166d166", {"stamps out of order": 1}),
        ("c100 d100 c99999 c133 d133", "c100d100 c133d133", {"unpaired images": 1}),
        ("c100 d100 c99999 d99999 c133 d133", "c100d100 c133d133", {"stamps far in the future": 1}),
        ("c100 d100 c99000 d99000 c99033 d99033", "c100d100 c99033d99033", {"stamps far in the future": 1}),
    ],
)
def test_pairs_and_drops(events, pairs, dropped):
    assert feed(events) == (pairs, dropped)


def test_streams_on_different_clocks_never_pair():
    assert feed(" ".join(f"c{at} d{at + 700}" for at in range(1000, 3000, 35)))[0] == ""


def test_pairing_goes_on_after_time_goes_back():
    assert (
        feed("c9000 d9000 " + " ".join(f"c{at} d{at}" for at in range(100, 400, 50)))[0]
        == "c9000d9000 c300d300 c350d350"
    )
