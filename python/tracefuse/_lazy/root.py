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


def _form_of(branch: Any) -> Any:
    try:
        return branch.interpretation.awkward_form(branch.file)
    except TypeError:  # uproot reads a list of leaves with an array among them, but has no form for it
        return branch.array(entry_stop=0, array_cache=None).layout.form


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
        rows = int(tree.num_entries)  # a float in Geant4's files
        super().__init__(item_of_form(form), [*(int(end) for end in ends if end < rows), rows])

    def _tree(self) -> Any:
        if not isinstance(self._source, File):
            return self._source
        self._source.checked_path()
        return _open(self._source, self._name)

    @staticmethod
    def _form_of_branches(tree: Any) -> Any:
        ak, uproot = (need(each, "reading ROOT's files") for each in ("awkward", "uproot"))
        if isinstance(tree, uproot.TBranch) and not tree.branches:
            raise TypeError(f"lazy takes a tree, not its branch '{tree.name}'; index the lazy array with that name")
        kinds = uproot.interpretation
        unreadable = kinds.identify.UnknownInterpretation, kinds.objects.CannotBeAwkward, KeyError
        forms = {}
        for branch in tree.itervalues():
            try:
                # Of the branches that share a name, it is the one that is read.
                if not branch.branches and tree[branch.name] is branch:
                    forms[branch.name] = _form_of(branch)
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
