"""The cheaper sums of a product, on tiles near the limits of what the survey can prove."""

import math
from fractions import Fraction

import numpy as np
import pytest
from coop.bench import Case, Setup, between, noise, vector
from coop.recording import bench

BLOCKS = 160
FORMATS = {"f16": (-14, 10), "bf16": (-126, 7), "f32": (-126, 23)}  # least exponent, fraction


def exponent(number, type):
    return max(math.frexp(number)[1] - 1, FORMATS[type][0])


def card_sum(row, column, addend, factor_type, sum_type):
    """The rule of docs/tensor-cores.md, in exact arithmetic."""
    pairs = [(a, b) for a, b in zip(row, column, strict=True) if a and b]
    tops = [exponent(a, factor_type) + exponent(b, factor_type) for a, b in pairs]
    top = max([-133, *tops, *[exponent(addend, sum_type)] * bool(addend)])
    terms = [a * b for a, b in pairs] + [addend]
    total = math.ldexp(sum(int(math.ldexp(term, 25 - top)) for term in terms), top - 25)
    unit = Fraction(2) ** (exponent(total, sum_type) - FORMATS[sum_type][1])
    return float((int if sum_type == "f32" else round)(Fraction(total) / unit) * unit)


def numbers(seed, count, bits, lowest, spread):
    """Whole numbers of so many bits, each scaled by one of a few powers of two."""
    wholes = between(seed, count, 1 - 2**bits, 2**bits - 1).astype(float)
    return np.ldexp(wholes, between((seed, 1), count, lowest, lowest + spread))


def tile(seed, factor_type, sum_type):
    dice = [int(x) for x in noise(seed, 6)]
    bits, lowest, spread = 1 + dice[0] % 6, dice[1] % 7 - 7, dice[2] % 3
    if sum_type == "f32":
        lowest += dice[1] // 7 % 3 * 4 if factor_type == "f16" else dice[1] // 7 % 97 - 45
    a, b = (numbers((seed, n), n, bits, lowest, spread) for n in (256, 128))
    if dice[3] % 4 == 0:  # the greatest sums that these bits allow
        a, b = abs(a), abs(b)
    precision = FORMATS[sum_type][1] + 1
    place = 2 * lowest + dice[4] % 32 - 26 if sum_type == "f32" else dice[4] % 20 - 22
    return a.reshape(16, 16), b.reshape(8, 16), numbers(seed, 128, precision, place, dice[5] % 2)


def encoded(values, type):
    if type == "bf16":
        return (values.astype("f4").view("u4") >> 16).astype("u2")
    return values.astype({"f16": "f2", "f32": "f4"}[type])


def by_register(matrix, type):
    """[register, lane], where a lane holds pairs of neighbours."""
    halves, steps = len(matrix) // 8, matrix.shape[1] // 8
    held = encoded(matrix, type).reshape(halves, 8, steps, 4, 2).transpose(2, 0, 1, 3, 4)
    words = np.ascontiguousarray(held).view("u4")
    return words.reshape(halves * steps, 32, -1).transpose(0, 2, 1).reshape(-1, 32)


@pytest.mark.parametrize("types", [("f16", "f32"), ("bf16", "f32"), ("f16", "f16")], ids="-".join)
def test_every_way_of_summing_follows_the_rule(types):
    factor_type, sum_type = types
    given, wanted = [], []
    for block in range(BLOCKS):
        a, b, c = tile((types, block), *types)
        c = c.reshape(16, 8)
        d = [[card_sum(a[i], b[j], c[i, j], *types) for j in range(8)] for i in range(16)]
        given.append(np.vstack(list(map(by_register, (a, b, c), (factor_type, *types)))))
        wanted.append(by_register(np.array(d), sum_type))
    count = len(wanted[0])
    operands = vector("out", 0, count), vector("in", 0, 4), vector("in", 4, 2)
    name = f"mma.sync.aligned.m16n8k16.row.col.{sum_type}.{factor_type}.{factor_type}.{sum_type}"
    code = f"{name} {', '.join(operands)}, {vector('in', 6, count)};"
    setup = Setup(np.hstack(given))
    case = Case(name, code, ["b32"] * (6 + count), ["b32"] * count, lambda *_: setup, blocks=BLOCKS)
    np.testing.assert_array_equal(bench().run(case)[0], np.hstack(wanted))
