"""ROOT's trees and RNTuples, through uproot."""

from __future__ import annotations

import functools
from typing import Any

from tracefuse._lazy.files import File, need
from tracefuse._lazy.tables import Column, Table, item_of_form

_TABLES = ("TTree", "TNtuple", "TNtupleD", "ROOT::RNTuple")


@functools.lru_cache(16)
def _open(file: File, name: str | None) -> Any:
    uproot = need("uproot", "reading ROOT's files")
    directory = uproot.open({file.path: None}, array_cache=None)
    names = [each for each, kind in directory.classnames(cycle=False).items() if kind in _TABLES]
    if name is None and len(names) != 1:
        raise ValueError(f"{file.path}: name one of its trees: {', '.join(names) or 'it has none'}")
    if name is not None and name.partition(";")[0] not in names:
        raise ValueError(f"{file.path}: it has no tree '{name}', only: {', '.join(names)}")
    return directory[name or names[0]]


class Root(Table):
    """A record with a field for each branch, as `arrays()` gives."""

    def __init__(self, source: Any, name: str | None = None) -> None:
        """`source` is a path, or a tree that is open."""
        self._source, self._name = File.at(source) if isinstance(source, str) else source, name
        tree = self._tree()
        if hasattr(tree, "common_entry_offsets"):
            form, ends = self._form_of_branches(tree), tree.common_entry_offsets()[1:]
        else:
            form = tree.arrays(entry_stop=0).layout.form
            ends = [each.num_first_entry + each.num_entries for each in tree.ntuple.cluster_summaries]
        super().__init__(item_of_form(form), [*(int(end) for end in ends if end < tree.num_entries), tree.num_entries])

    def _tree(self) -> Any:
        if not isinstance(self._source, File):
            return self._source
        self._source.checked_path()
        return _open(self._source, self._name)

    @staticmethod
    def _form_of_branches(tree: Any) -> Any:
        ak, uproot = (need(each, "reading ROOT's files") for each in ("awkward", "uproot"))
        unreadable = uproot.interpretation.identify.UnknownInterpretation, uproot.interpretation.objects.CannotBeAwkward
        forms = {}
        for branch in tree.itervalues():
            try:
                if not branch.branches:
                    forms[branch.name] = branch.interpretation.awkward_form(tree.file)
            except unreadable:
                continue
        return ak.forms.RecordForm(list(forms.values()), list(forms))

    def read_rows(self, first: int, end: int, columns: list[Column]) -> Any:
        ak, tree = need("awkward", "reading ROOT's files"), self._tree()
        names = list(dict.fromkeys(column[0] for column in columns))
        if not hasattr(tree, "common_entry_offsets"):
            return tree.arrays(names, entry_start=first, entry_stop=end, array_cache=None).layout
        read = [tree[name].array(entry_start=first, entry_stop=end, array_cache=None).layout for name in names]
        return ak.contents.RecordArray(read, names, end - first)
