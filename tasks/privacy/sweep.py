"""Search the whole folder for the erased people, and take them out wherever that is safe."""

from pathlib import Path

import pandas as pd

from fieldwave.design.errors import InputError
from fieldwave.reports.results.changes import Sweep
from fieldwave.storage.files import read_bytes, sha256
from fieldwave.storage.ledger import database
from fieldwave.storage.ledger.entries import RosterRead, Scrubbed
from fieldwave.storage.people import identities, searched
from fieldwave.storage.people.contents import Contents
from fieldwave.storage.people.mentions import Identifiers, Mentions, stretches, unescaped
from fieldwave.storage.people.searched import Verdict
from fieldwave.study.directory import Directory
from fieldwave.study.recordable import weighted_levels
from fieldwave.study.session import Session
from fieldwave.tasks.privacy.rows import Editor
from fieldwave.tasks.privacy.scrub import Remedy, Scrubber
from fieldwave.tasks.privacy.whom import identifiers_of


class Sweeper:
    """One pass over the folder. With `anew`, no verdict of the last pass is trusted but that a file was clean.

    A unit is *fresh* while the roster's copy still says what it is called, and every file is then searched for that.
    Other units are found by their tags, which is slower, and only in files that are not known to be clean of them.
    """

    def __init__(self, session: Session, people: Directory, *, anew: bool) -> None:
        self.session = session
        self.folder = session.folder
        self.anew = anew
        self.editor = Editor(session, people)
        self.scrubber = Scrubber(session, self.editor)
        erased = self.editor.erased
        ids = people.table.text_at(0)[erased.units]
        self.fresh = erased.units[~ids.str.startswith(identities.PLACEHOLDER).to_numpy()]
        known = identifiers_of(session, people, self.fresh) if len(self.fresh) else Identifiers()
        self.editor.learn(known)
        forgotten = len(erased.units) - len(self.fresh)
        has_past = erased.had_other_contacts(self.fresh, known)
        self.by_tags = bool(forgotten) or has_past
        self.memory = {} if has_past else searched.remembered(self.folder, forgotten)
        self.verdicts: dict[str, Verdict] = {}
        self.remedies: dict[Path, Remedy] = {}
        self.hashes: dict[str, str] = {}
        self.found = Sweep()

    def sweep(self) -> Sweep:
        """New hashes are committed before a file is touched, and the roster's copy goes last, so a kill is resumed."""
        folder = self.folder
        scrubber = self.scrubber
        paths = searched.paths_to_search(folder, [scrubber.roster, *scrubber.opt_outs])
        apart = (folder.database, folder.people, self.session.labels.path)
        named = self._named_after_them(paths)
        roster_was_clean = False
        for path in paths:
            if path not in apart:
                verdict = self._treat(path, named=path in named)
                roster_was_clean |= path == scrubber.roster and verdict == Verdict.CLEAN and path not in self.remedies
        if folder.people.exists() and (self.anew or len(self.fresh) or not roster_was_clean):
            self._treat(folder.people, named=False)
        if self.anew or len(self.fresh):
            self._search_ledger()
        if self.hashes:
            self.session.append(Scrubbed(files=self.hashes))
        self.session.commit()
        self._relabel()
        for path, remedy in self.remedies.items():
            self._apply(path, remedy)
        searched.remember(folder, len(self.editor.erased.units), self.verdicts)
        return self.found

    def _named_after_them(self, paths: list[Path]) -> set[Path]:
        """The files, folders and links whose own names, or whose targets' names, are an erased person's."""
        words = {path: f"{path.name}\n{path.readlink()}" if path.is_symlink() else path.name for path in paths}
        words = {path: unescaped(text.encode(errors="replace").decode()) for path, text in words.items()}
        if self.by_tags:
            self.editor.learn(
                self.editor.erased.found_in([*{part for text in words.values() for part in stretches(text)}])
            )
        mentions = Mentions(self.editor.own.sought, tight=True)
        return {path for path, text in words.items() if any(mentions.spans(text))}

    def _treat(self, path: Path, *, named: bool) -> Verdict:
        name = searched.name_within(self.folder, path)
        verdict = Verdict.CLEAN
        declared = path == self.scrubber.roster or path in self.scrubber.opt_outs
        is_alias = path.is_symlink() and searched.is_inside(path, self.folder) and not declared
        if path.is_dir():
            verdict = Verdict.CLEAN if is_alias or searched.is_entered(path, self.folder) else Verdict.UNSEARCHED
        elif path.is_file() and not is_alias:
            try:
                verdict = self._treat_file(
                    path, name, named=named, ours=declared or searched.is_inside(path, self.folder)
                )
            except InputError:
                verdict = Verdict.UNSEARCHED
        if named and not (path in self.remedies and self.remedies[path].delete):
            verdict = Verdict.LEFT
        self._note(name, verdict)
        return verdict

    def _treat_file(self, path: Path, name: str, *, named: bool, ours: bool) -> Verdict:
        """`ours` is whether it may be changed at all."""
        data = read_bytes(path)
        digest = sha256(data)
        mark = searched.mark(name, digest)
        earlier = self.memory.get(mark)
        is_settled = earlier == Verdict.CLEAN or (earlier is not None and not self.anew)
        to_be_read = path.is_relative_to(self.folder.inbox) and earlier == Verdict.LEFT
        if named and ours and self.scrubber.is_archived(path, data):
            remedy = Remedy(Verdict.CLEAN, delete=True)
        elif earlier and is_settled and not to_be_read and not len(self.fresh):
            remedy = Remedy(earlier)
        else:
            contents = Contents(data, path.name)
            if self.by_tags and earlier != Verdict.CLEAN:
                self.editor.learn(self.editor.erased.found_in(contents.texts, self.editor.people))
            remedy = self.scrubber.scrubbed(path, data, contents)
        if not remedy.delete and remedy.data in (None, data):
            self.verdicts[mark] = remedy.verdict
            return remedy.verdict
        if not ours:
            self.verdicts[mark] = Verdict.LEFT
            return Verdict.LEFT
        self.remedies[path] = remedy
        if remedy.data is not None:
            new_name = searched.name_within(self.folder, remedy.moved_to or path)
            self.verdicts[searched.mark(new_name, sha256(remedy.data))] = remedy.verdict
            if path == self.folder.people or path.parent == self.folder.archive or self.scrubber.is_list(path):
                self.hashes[digest] = sha256(remedy.data)
        return remedy.verdict

    def _note(self, name: str, verdict: Verdict) -> None:
        found = self.found
        lists = {Verdict.LEFT: found.left, Verdict.UNSEARCHED: found.unsearched, Verdict.UNSURE: found.unsure}
        if verdict in lists and name not in lists[verdict]:
            lists[verdict].append(name)

    def _search_ledger(self) -> None:
        """Format 1 recorded any reason, file name or label, and a text can name someone who joins later."""
        refusals = [f"{each.file}\n{each.reason}" for each in database.refusals(self.folder.database)]
        text = unescaped("\n".join([*(entry.text for entry in self.session.ledger.entries), *refusals]))
        names = [*(file.body.name for file in self.session.study.files), *refusals]
        if self.by_tags:
            self.editor.learn(self.editor.erased.found_in([text, *stretches("\n".join(names))]))
        own = self.editor.own
        if any(own.spans(text)) or any(Mentions(own.sought, tight=True).spans("\n".join(names))):
            self.found.lasting.append(self.folder.database.name)

    def _relabel(self) -> None:
        """A category that is named after an erased person is called what the roster now calls it."""
        labels = self.session.labels
        books = [each.codebook or [] for each in self.session.ledger.bodies(RosterRead)]
        levels = {level for book in books for each in book if each.kind == "categorical" for level in each.levels}
        levels -= {level for weighted in weighted_levels(self.session.design).values() for level in weighted}
        known = pd.Series(sorted({*levels, *labels.by_stand_in.values()}), dtype="str")
        if self.by_tags:
            self.editor.learn(self.editor.erased.found_in(known.tolist()))
        theirs = known[self.editor.own.redactions(known).index]
        if len(theirs):
            labels.relabel(dict(zip(theirs, self.editor.group_names(theirs), strict=True)))
        if self.editor.unsure.occur_in("\n".join(labels.by_stand_in.values())):
            self._note(searched.name_within(self.folder, labels.path), Verdict.UNSURE)

    def _apply(self, path: Path, remedy: Remedy) -> None:
        """A file that cannot be written, such as one that a spreadsheet has open, does not hold up the others."""
        name = searched.name_within(self.folder, path)
        target = remedy.moved_to or path
        try:
            if remedy.data is not None:
                searched.overwrite(target, remedy.data, like=path)
            if remedy.delete or target != path:
                path.unlink()
        except OSError:
            self._note(name, Verdict.LEFT)
            return
        if remedy.delete:
            (self.found.outdated if path.is_relative_to(self.folder.reports) else self.found.deleted).append(name)
        elif path != self.folder.people:
            self.found.rewritten.append(name)
