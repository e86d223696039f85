import random

import pytest

from stream_gnm.core.labels import canonical_name, label_text, split_name


@pytest.mark.parametrize(
    "written",
    [
        'cpu_idle{host="a",zone="b"}',
        'cpu_idle{zone="b", host="a"}',
        'cpu_idle { host = "a" , zone = "b" , } ',
        'cpu_idle{host="a",rack="","zone"="b"}',
        '{__name__="cpu_idle", host="a", zone="b"}',
        'cpu{zone="b"}_idle{host="a"}',
    ],
)
def test_spellings_of_one_name(written):
    assert split_name(written) == ("cpu_idle", {"host": "a", "zone": "b"})
    assert canonical_name(written) == 'cpu_idle{host="a",zone="b"}'


@pytest.mark.parametrize(
    "name",
    [
        " pump 7 ",
        "set{1,2}",
        '{host="a"}',
        'cpu{host="a"',
        'cpu{host="a",host="b"}',
        'rate(cpu{host="a"}[5m])',
        'a{x="1"} / b{y="2"}',
    ],
)
def test_any_other_name_is_left_alone(name):
    assert split_name(name) == (name, {})
    assert canonical_name(name) == name


def test_whatever_is_written_is_read_back():
    rng = random.Random(0)

    def text():
        return "".join(rng.choices('an\\"\n{},= é', k=rng.randint(1, 6)))

    for _ in range(500):
        labels = {text(): text() for _ in range(rng.randint(1, 4))}
        assert split_name("cpu" + label_text(labels)) == ("cpu", labels)
