"""The rules of dispatch, on eager calls. Back ends are never removed, so each test has names and classes of its own."""

import abc
import asyncio
import dataclasses
import itertools
import pickle
import sys
import threading
import types

import awkward as ak
import numpy as np
import pytest
from oracle import run_python

import tracefuse
from tracefuse import BackendScope, WillNotHandle, backend_of, nplike_of

_numbers = itertools.count()


def new_class(*bases, **members):
    return type(f"Array{next(_numbers)}", bases, {"__module__": __name__, **members})


def text_of(kind, prefix=""):
    return f"{prefix}{kind.__module__}:{kind.__qualname__}"


class Library:
    """One dispatchable function. Its body and each back end's version give their own letter."""

    def __init__(self, **options):
        self.prefix = f"t{next(_numbers)}"
        self.function = tracefuse.dispatchable("x", "y", name=self.prefix, **options)(lambda x, y=None, z=None: "body")

    def __call__(self, *args, **kwargs):
        return self.function(*args, **kwargs)

    def names(self, letters):
        return [self.prefix + letter for letter in letters]

    def add(self, letter, primary, version=None, before="", after="", **options):
        offers = {self.function: version or (lambda *args, **kwargs: letter)}
        return tracefuse.register_nplike(
            self.prefix + letter, primary, before=self.names(before), after=self.names(after), offers=offers, **options
        )

    def scope(self, prioritize="", block="", **options):
        return BackendScope(self.names(prioritize), block=self.names(block), **options)

    def outcomes(self, *args):
        with BackendScope(trace=True) as scope:
            self(*args)
        (decision,) = scope.decisions
        return [str(each).removeprefix(self.prefix) for each in decision.outcomes]


@pytest.fixture
def library():
    return Library()


def decline(*args, **kwargs):
    return WillNotHandle("not today")


@dataclasses.dataclass
class Holder:
    array: object


def test_nplike_of_takes_raw_arrays_only():
    assert nplike_of(np.zeros(2)).name == "cpu"
    for other in (ak.Array([1]), [np.zeros(2)], 1.5, np.float32(1), np.ma.zeros(2), ak.ArrayBuilder()):
        with pytest.raises(TypeError, match=f"no nplike takes arrays of type .*{type(other).__name__}"):
            nplike_of(other)
        assert nplike_of(other, default=None) is None


def test_a_later_registration_changes_what_nplike_of_has_cached(library):
    base = new_class()
    derived = new_class(base)
    assert nplike_of(derived(), None) is None
    wide = library.add("a", text_of(base, "~"))
    assert nplike_of(derived()) == wide
    exact = library.add("b", derived)
    assert (nplike_of(derived()), nplike_of(base())) == (exact, wide)


def test_a_type_stays_with_its_first_owner(library):
    library.add("a", np.ndarray, opt_in=True)
    assert nplike_of(np.zeros(1)).name == "cpu"


def test_backend_of_looks_into_containers_and_ignores_the_rest():
    events = ak.Array([{"x": [1]}])
    cyclic = [np.zeros(1)]
    cyclic.append(cyclic)
    for value in (events, events[0], events.layout, {"a": (Holder(np.zeros(1)),)}, cyclic, np.zeros(1, "f4,f4")):
        assert backend_of(2.5, value, "text", ak.ArrayBuilder(), None).name == "cpu"
    with pytest.raises(ValueError, match="none of the arguments is an array"):
        backend_of(2.5, ak.ArrayBuilder(), [])
    assert backend_of(2.5, default="none") == "none"


def test_backend_of_is_strict_unless_one_takes_the_others(library):
    strict, lenient = new_class(), new_class()
    library.add("a", strict)
    nplike = library.add("b", lenient, secondary_types=np.ndarray, index_nplike="cpu")
    with pytest.raises(ValueError, match=f"belong to .*{library.prefix}a.* convert them to one kind"):
        backend_of(np.zeros(1), strict())
    assert backend_of(np.zeros(1), lenient()) == (nplike, nplike_of(np.zeros(1)))
    assert backend_of(strict()).index_nplike.name == library.prefix + "a"


def test_a_tracer_wins_over_everything(library):
    own = new_class(__array__=None)
    library.add("a", own)
    array = own()
    names = tracefuse.jit(lambda x: (nplike_of(x).name, backend_of(array, np.zeros(2), [x]).name))
    assert names(np.zeros(2)) == names(ak.Array([[1], []])) == ("typetracer", "typetracer")
    assert backend_of(ak.to_backend([1], "typetracer"), np.zeros(1)).name == "typetracer"


def test_a_type_string_is_exact_unless_it_has_a_tilde(library):
    base, other = new_class(), new_class()
    library.add("a", base)
    library.add("b", text_of(other, "~"))
    assert [library(kind()) for kind in (base, new_class(base), other, new_class(other))] == ["a", "body", "b", "b"]


def test_a_type_string_imports_nothing_and_follows_an_alias_once_loaded(library, tmp_path, monkeypatch):
    name = library.prefix
    (tmp_path / f"{name}.py").write_text("raise SystemExit('imported')")
    monkeypatch.syspath_prepend(tmp_path)
    library.add("a", [f"~{name}:Public", f"@{name}:Abstract", f"{name}:Exact"])
    base = new_class()
    assert library(new_class(base)()) == "body"
    assert name not in sys.modules
    monkeypatch.setitem(sys.modules, name, types.SimpleNamespace(Public=base))
    assert library(new_class(base)()) == "a"


def test_an_abstract_base_matches_what_is_registered_with_it(library, monkeypatch):
    abstract, virtual = new_class(abc.ABC), new_class()
    monkeypatch.setitem(globals(), abstract.__name__, abstract)
    library.add("a", text_of(abstract, "@"))
    library.add("b", text_of(abstract, "~"))
    assert library(virtual()) == "body"
    abstract.register(virtual)
    assert library(virtual()) == "a"
    assert library(new_class(abstract)()) == "b"


def test_one_argument_must_be_primary_and_the_others_primary_or_secondary(library):
    own, stranger, plain = new_class(), new_class(), np.zeros(1)
    library.add("a", own, secondary_types=np.ndarray)
    assert library(own(), own()) == library(plain, y=own()) == library([plain, (own(),)], 2.5) == "a"
    assert library(own(), z=stranger()) == "a"
    assert library.outcomes(plain, plain) == [
        "cpu chosen",
        f"a skipped: no argument has a primary type of it ({text_of(own)})",
    ]
    assert library.outcomes(own(), stranger()) == ["cpu chosen", f"a skipped: it does not take {text_of(stranger)}"]


def test_names_break_ties(library):
    own = new_class()
    for letter in "cab":
        library.add(letter, own)
    assert library.outcomes(own()) == ["a chosen", "b not asked", "c not asked", "cpu not asked"]


def test_narrower_types_come_before_names(library):
    base = new_class()
    middle = new_class(base)
    own = new_class(middle)
    library.add("a", text_of(base, "~"))
    library.add("b", text_of(middle, "~"))
    library.add("c", [own, new_class()])
    library.add("d", own)
    assert [each.split()[0] for each in library.outcomes(own())] == ["d", "c", "b", "a", "cpu"]


def test_declared_priorities_come_before_narrower_types(library):
    own = new_class()
    library.add("a", own, after="m")
    library.add("m", new_class(), after="z")
    library.add("z", [own, new_class()], before="q")
    library.add("b", own, after="a")
    assert [each.split()[0] for each in library.outcomes(own())] == ["z", "a", "b", "cpu", "m"]


def test_the_users_order_comes_before_declared_priorities(library):
    own = new_class()
    library.add("a", own, before="bc")
    library.add("b", own)
    library.add("c", own)
    with library.scope("cb"):
        assert [each.split()[0] for each in library.outcomes(own())] == ["c", "b", "a", "cpu"]
    with BackendScope("cpu"):
        assert library(own()) == "body"
    assert library(own()) == "a"


def test_a_cycle_of_priorities_is_an_error_until_the_user_settles_it(library):
    own = new_class()
    library.add("a", own, before="b")
    library.add("b", own, before="a")
    with pytest.raises(ValueError, match=f"{', '.join(library.names('ab'))} form a cycle"):
        library(own())
    assert library(np.zeros(1)) == "body"
    with library.scope("b"):
        assert library(own()) == "b"
    with library.scope(block="b"):
        assert library(own()) == "a"


def test_an_opt_in_back_end_needs_prioritizing_and_still_needs_its_types(library):
    own = new_class()
    library.add("a", own, opt_in=True)
    assert library.outcomes(own()) == ["cpu chosen", "a skipped: it is opt-in"]
    with library.scope("a"):
        assert (library(own()), library(np.zeros(1))) == ("a", "body")


def test_a_refusal_may_be_returned_or_raised(library):
    def raise_refusal(x):
        raise WillNotHandle("too small")

    own = new_class()
    library.add("a", own, decline)
    library.add("b", own, raise_refusal)
    library.add("c", own, lambda x: NotImplemented)
    assert library.outcomes(own()) == [
        "a declined: not today",
        "b declined: too small",
        "c declined: it returns NotImplemented",
        "cpu chosen",
    ]


def test_an_error_is_no_refusal(library):
    own = new_class()
    library.add("a", own, lambda x: 1 // 0)
    with BackendScope(trace=True) as scope, pytest.raises(ZeroDivisionError):
        library(own())
    assert [each.verdict for each in scope.decisions[0].outcomes] == ["failed", "not asked"]


def test_if_all_refuse_the_error_has_every_reason():
    library, own = Library(types=np.ndarray), new_class()
    library.add("a", own, decline)
    library.add("b", own)
    library.add("c", own, opt_in=True)
    with library.scope(block="b"), pytest.raises(tracefuse.UnsupportedError) as raised:
        library(own())
    for reason in ("a declined: not today", "b skipped: it is blocked", "c skipped: it is opt-in"):
        assert reason in str(raised.value)
    assert f"cpu skipped: it does not take {text_of(own)}" in str(raised.value)
    assert library([1, 2]) == "body"


def test_fallback_can_be_forbidden(library):
    own = new_class()
    library.add("a", own, decline)
    library.add("b", own)
    with library.scope(fallback=False):
        with pytest.raises(TypeError, match=r"a declined: not today.*b skipped: fallback is forbidden"):
            library(own())
        assert library(np.zeros(1)) == "body"
        with library.scope("ab"):
            assert library(own()) == "b"
            with pytest.raises(TypeError, match=r"cpu skipped: fallback is forbidden.*a skipped: it does not take"):
                library(np.zeros(1))
        with library.scope(fallback=True):
            assert library(own()) == "b"


def test_scopes_nest(library):
    own = new_class()
    for letter in "abc":
        library.add(letter, own)
    with library.scope("c", block="a", trace=True) as outer:
        with library.scope(block="c", trace=True) as inner:
            assert library(own()) == "b"
            with library.scope("a"):
                assert library(own()) == "a"
        with pytest.raises(KeyError), library.scope("b"):
            raise KeyError
        assert library(own()) == "c"
    assert library(own()) == "a"
    assert (len(outer.decisions), len(inner.decisions)) == (3, 2)


def test_a_generator_may_leave_its_scope_inside_another(library):
    own = new_class()
    for letter in "abc":
        library.add(letter, own)

    def preferring():
        with library.scope("c"):
            yield

    next(generator := preferring())
    with library.scope(block="a"):
        generator.close()
        assert library(own()) == "b"
    assert library(own()) == "a"


def test_a_scope_is_local_to_its_thread_and_its_task(library):
    own, seen = new_class(), []
    for letter in "abc":
        library.add(letter, own)
    with library.scope("c"):
        thread = threading.Thread(target=lambda: seen.append(library(own())))
        thread.start()
        thread.join()

    async def prefer(letter, barrier):
        with library.scope(letter):
            await barrier.wait()
            result = library(own())
            await barrier.wait()
        return result

    async def both():
        barrier = asyncio.Barrier(2)
        return await asyncio.gather(prefer("b", barrier), prefer("c", barrier))

    assert (seen, asyncio.run(both())) == (["a"], ["b", "c"])


def test_a_scope_refuses_an_unknown_name():
    with pytest.raises(ValueError, match="there is no backend 'tpu'; the registered ones are cpu, cuda"):
        BackendScope(block="tpu").__enter__()
    with pytest.raises(ValueError, match="trace=True"):
        _ = BackendScope().decisions


@pytest.mark.parametrize(
    ("order", "expected"),
    [
        ("", "a b"),
        ("c, b", "c b"),
        ("-a", "b b"),
        ("-b,no", "a b"),
        ("d,no-fallback", "d declined: no; a skipped: fallback is forbidden"),
    ],
)
def test_the_environment_gives_the_outermost_order(order, expected):
    code = """
import tracefuse
f = tracefuse.dispatchable("x")(lambda x: "body")
for name in "abc":
    tracefuse.register_nplike(name, "numpy:ndarray", opt_in=name == "c", offers={f: lambda x, name=name: name})
tracefuse.register_nplike("d", "numpy:ndarray", offers={f: lambda x: tracefuse.WillNotHandle("no")})
first = f([]), f([])
with tracefuse.BackendScope("b"):
    print(first[0], f([]))
"""
    output = run_python(code, TRACEFUSE_BACKEND_ORDER=order)
    assert expected in output
    assert output.count("TRACEFUSE_BACKEND_ORDER: there is no backend 'no'") == (order == "-b,no")


def test_threads_dispatch_while_others_register(library):
    own, results, is_done = new_class(), set(), threading.Event()
    library.add("z", text_of(own, "~"))

    def call():
        while not is_done.is_set():
            results.add((library(own()), nplike_of(own()).name[-1]))

    threads = [threading.Thread(target=call) for _ in range(3)]
    for thread in threads:
        thread.start()
    for letter in "fedcba":
        library.add(letter, own)
        assert (library(own()), nplike_of(own()).name[-1]) == (letter, "f")
    is_done.set()
    for thread in threads:
        thread.join()
    assert results <= set(itertools.product("abcdefz", "fz"))


@tracefuse.dispatchable("arrays", "out")
def total(*arrays, out=None):
    """Adds them."""
    return sum(arrays[1:], arrays[0])


def test_a_dispatchable_function_is_still_the_function(library):
    own = new_class()
    tracefuse.register_nplike(library.prefix, own, secondary_types=np.ndarray, offers={"test_dispatch:total": decline})
    total.implement(library.prefix)(lambda *arrays, out=None: "own")
    x = np.arange(3)
    assert total(x, own()) == total(x, out=own()) == "own"
    assert (total.__doc__, total.name) == ("Adds them.", "test_dispatch:total")
    assert pickle.loads(pickle.dumps(total)) is total
    compiled = tracefuse.jit(lambda x: total(x, x, x))
    np.testing.assert_array_equal(compiled(x), 3 * x)
    assert "add on cpu" in compiled.explain()


def test_mistakes_in_declarations_are_named():
    with pytest.raises(TypeError, match=r"cannot dispatch on 'image': the function's parameters are \(x\)"):
        tracefuse.dispatchable("image")(lambda x: x)
    with pytest.raises(TypeError, match="takes the names of the parameters"):
        tracefuse.dispatchable(abs)
    with pytest.raises(ValueError, match="there is no backend 'tpu'"):
        total.implement("tpu")(abs)
    with pytest.raises(ValueError, match="'cpu' is already registered"):
        tracefuse.register_nplike("cpu", np.ndarray)
    with pytest.raises(ValueError, match="'ndarray' is not written as module:qualname"):
        tracefuse.register_nplike("typo", "ndarray")
    with pytest.raises(TypeError, match="cannot be offered; give an op's name"):
        tracefuse.register_nplike("typo", np.ndarray, offers={np.exp: abs})
