"""`Tensor` behaves as a class written in Python would."""

import gc
import weakref

import pytest
import weft


class Tagged(weft.Tensor):
    def __add__(self, other):
        return "tagged"


def test_a_subclass_keeps_its_type_and_overrides_an_operator():
    x = Tagged([1.0, 2.0])
    assert x.mul_(2) is x
    assert x + 1 == "tagged"
    assert (x * x).tolist() == [4.0, 16.0]


def test_a_new_tensor_has_nothing_of_a_dead_one():
    x = weft.ones(2) + 1
    x.note = "old"
    reference = weakref.ref(x)
    del x
    fresh = [weft.ones(2) + 1 for _ in range(100)]
    assert reference() is None
    assert not any(hasattr(tensor, "note") for tensor in fresh)


def test_a_cycle_through_an_attribute_is_collected():
    x = weft.ones(2)
    x.itself = x
    reference = weakref.ref(x)
    del x
    gc.collect()
    assert reference() is None


def test_operators_reflect_and_leave_strangers_their_turn():
    class Stranger:
        def __rsub__(self, other):
            return "stranger"

    x = weft.tensor([1.0, 4.0])
    assert (2 - x).tolist() == x.__rsub__(2).tolist() == [1.0, -2.0]
    assert (2 / x).tolist() == [2.0, 0.5]
    assert x - Stranger() == "stranger"
    with pytest.raises(TypeError):
        x + "text"


def test_an_object_that_was_never_initialised_is_refused():
    with pytest.raises(TypeError):
        weft.Tensor.__new__(weft.Tensor) + 1
