import pytest

from lanewise.binary.names import plain_name


@pytest.mark.parametrize(
    ("symbol", "name"),
    [
        ("saxpy", "saxpy"),
        ("_Z4fill6float4Pi", "fill"),
        ("_ZL5step2Pi", "step2"),
        ("_Z5scaleIfLi3EEvPT_", "scale<...>"),
        ("_ZN5maths12_GLOBAL__N_13sumE6float4", "maths::sum"),
        ("_ZN1aL1bIiEEvv", "a::b<...>"),
        ("_ZSt4swap", "_ZSt4swap"),
    ],
)
def test_plain_names(symbol, name):
    assert plain_name(symbol) == name
