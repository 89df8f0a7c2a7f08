"""The manual's recipes with the real libraries, and `MdmemStore` beside LangGraph's own store."""

import asyncio
import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mdmem import MdmemError, Memory, UsageError
from mdmem.redaction.redact import redact
from mdmem.testing.model import ToolCall

from support.manual import ROOT, follow
from support.repos import Clone

pytestmark = pytest.mark.extras

NOW = "2026-03-02T08:00:00+00:00"
LABELS = st.sampled_from(["a", "A", "users", "archive", "é/ b", "*x"])
NAMESPACES = st.lists(LABELS, min_size=1, max_size=3).map(tuple)
KEYS = st.sampled_from(["k", "K", "claude", "../x", "a\nb", "", "長" * 300])
TEXTS = st.text(max_size=8) | st.sampled_from(
    ["1", "true", " a", "NaN", '"q"', "<!-- a", "a\n---\n"]
)
SCALARS = st.none() | st.booleans() | st.integers() | st.floats(-9, 9) | TEXTS
JSON = st.recursive(
    SCALARS, lambda e: st.lists(e, max_size=2) | st.dictionaries(TEXTS, e, max_size=2)
)
SMALL = st.integers(0, 2)
VALUES = st.builds(
    lambda rest, n, tag: {**rest, "n": n, "deep": {"tags": [tag], "n": n}},
    *(st.dictionaries(TEXTS, JSON, max_size=3), SMALL, LABELS),
)
FILTERS = st.one_of(
    st.none(),
    st.builds(lambda n: {"n": n}, SMALL),
    st.builds(lambda tag: {"deep": {"tags": [tag]}}, LABELS),
    st.builds(
        lambda how, n: {"deep": {"n": {how: n}}},
        *(st.sampled_from(["$eq", "$ne", "$gt", "$gte", "$lt", "$lte"]), SMALL),
    ),
)
PATTERNS = st.none() | st.lists(LABELS | st.just("*"), min_size=1, max_size=2).map(tuple)


@pytest.fixture
def store(repo):
    from mdmem.langgraph import MdmemStore

    return MdmemStore(repo.memory)


def test_the_recipes_run(model, monkeypatch):
    for name in ("ANTHROPIC", "OPENAI"):
        monkeypatch.setenv(f"{name}_BASE_URL", model.url + "/v1" * (name == "OPENAI"))
        monkeypatch.setenv(f"{name}_API_KEY", "dummy-key-for-a-scripted-model")
    monkeypatch.setenv("OPENAI_AGENTS_DISABLE_TRACING", "1")
    notes = [{"file": f"memory/{name}.md", "text": "A plan."} for name in ("tasks", "journal")]
    model.script = lambda prompt: [*(ToolCall("append", each) for each in notes), "Done."]
    follow(ROOT / "docs/library.md", Path.home(), Path.home())
    runs = Memory.open(Path.home() / "assistant").runs()
    assert [(each.outcome, each.message) for each in runs[:2]] == [("ok", "Done.")] * 2
    assert ["Plan the owner's day" in each for each in model.prompts] == [True, True]
    assert [each[:5] for each in model.results] == ["Error", "Saved"]


@settings(max_examples=40)
@given(st.data())
def test_the_store_answers_as_langgraphs_own_does(data):
    from langgraph.store.base import GetOp, Item, PutOp
    from langgraph.store.memory import InMemoryStore

    from mdmem.langgraph import MdmemStore
    from mdmem.langgraph.pages import to_page

    def has_no_secret(value):
        """Hypothesis also draws words of the source, such as "PASS", whose value is redacted."""
        page = to_page(Item(value=value, key="k", namespace=(), created_at=NOW, updated_at=NOW))
        return redact(page, ()) == page

    def plain(item):
        return item and (item.namespace, item.key, item.value)

    with tempfile.TemporaryDirectory() as folder:
        ours, theirs = MdmemStore(Clone.create(Path(folder, "repo")).memory), InMemoryStore()
        places = data.draw(st.lists(st.tuples(NAMESPACES, KEYS), min_size=1, max_size=6))
        values = VALUES.filter(has_no_secret) | st.none()
        puts = st.builds(lambda p, v: PutOp(*p, v), st.sampled_from(places), values)
        gets = [GetOp(*each) for each in places]
        for _ in range(3):
            ops = [*data.draw(st.lists(puts, min_size=1, max_size=5)), *gets]
            assert [*map(plain, ours.batch(ops))] == [*map(plain, theirs.batch(ops))]
            prefix = data.draw(st.sampled_from(places))[0][: data.draw(SMALL)]
            wanted = {"filter": data.draw(FILTERS)}
            found, right = ([*map(plain, e.search(prefix, **wanted))] for e in (ours, theirs))
            assert {e[:2]: e[2] for e in found} == {e[:2]: e[2] for e in right}
            assert [*map(plain, ours.search(prefix, offset=1, limit=2, **wanted))] == found[1:3]
            # LangGraph's store also lists a namespace that was only read, or has been emptied.
            tidy = InMemoryStore()
            tidy.batch([PutOp(*plain(each)) for each in theirs.search(())])
            how = {"prefix": data.draw(PATTERNS), "suffix": data.draw(PATTERNS)}
            how |= {"max_depth": data.draw(SMALL) or None, "offset": data.draw(SMALL) // 2}
            assert ours.list_namespaces(**how) == tidy.list_namespaces(**how)
        assert [*map(plain, ours.batch(gets))] == [*map(plain, theirs.batch(gets))]


def test_an_item_is_a_page_that_a_person_can_edit(repo, store):
    store.put(("users", "u1"), "tea", {"text": "Takes no sugar.", "cups": 3})
    path = "memory/store/users/u1/tea.item.md"
    assert repo.read(path).endswith("---\n- text: Takes no sugar.\n- cups: 3\n")
    repo.commit({path: "\ufeff" + repo.read(path).replace("3\n", "4 \n\n").replace("\n", "\r\n")})
    assert store.get(("users", "u1"), "tea").value == {"text": "Takes no sugar.", "cups": 4}
    repo.commit({path: repo.read(path) + "A remark.\n"})
    with pytest.raises(MdmemError, match="A remark"):
        store.get(("users", "u1"), "tea")


def test_a_query_ranks_within_its_namespace(store):
    for user, key, text in (
        ("u1", "a", "Has a dog."),
        ("u1", "b", "No sugar."),
        ("u2", "c", "Sugar."),
    ):
        asyncio.run(store.aput(("users", user), key, {"text": text}))
    found = store.search(("users", "u1"), query='any "sugar"?')
    assert [(each.key, each.score) for each in found] == [("b", 1), ("a", None)]
    found = store.search(("users", "u1"), query="which key was updated")
    assert [each.score for each in found] == [None, None]
    store.put(("users", "u1"), "d", {"notes": [{"text": "Allergies:\npeanuts"}]})
    assert store.search(("users", "u1"), query="peanuts")[0].key == "d"


def test_secrets_are_redacted_and_other_values_than_json_refused(repo, store, monkeypatch):
    monkeypatch.setenv("SHOP_API_KEY", secret := "k3Jx9Qw7Lm2Zp8Rt5Vb1")
    store.put(("a",), "k", {"text": f"It is {secret}."})
    assert store.get(("a",), "k").value == {"text": "It is [REDACTED]."}
    for key, value in (("k", {"when": object()}), (secret, {})):
        with pytest.raises(UsageError, match="Nothing was saved"):
            store.put(("a",), key, value)


def test_a_graph_remembers_in_a_scope(repo):
    from langgraph.graph import START, StateGraph

    from mdmem.langgraph import MdmemStore

    def count(state, *, store):
        seen = store.get(("visits",), "all")
        store.put(("visits",), "all", value := {"count": (seen.value["count"] if seen else 0) + 1})
        return value

    def visit(user):
        store = MdmemStore(Memory.open(repo.root, scope=("memory/users", user)))
        graph = StateGraph(dict).add_node(count).add_edge(START, "count").compile(store=store)
        return graph.invoke({})["count"]

    assert [visit(each) for each in "aaba"] == [1, 2, 1, 3]


@pytest.mark.parametrize("folder", ["kv", "memory/users/a/kv"])
def test_the_stores_folder_may_start_at_the_scope(repo, folder):
    from mdmem.langgraph import MdmemStore

    MdmemStore(Memory.open(repo.root, scope="memory/users/a"), folder=folder).put(("n",), "k", {})
    assert (repo.root / "memory/users/a/kv/n/k.item.md").exists()
