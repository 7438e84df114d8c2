from fieldwave.storage.connectors.inbox import listing


def test_what_file_managers_leave_behind_is_passed_over(tmp_path):
    (tmp_path / "inbox").mkdir()
    for name in ["Icon\r", "Icon", "Icon_", "Thumbs.db", "desktop.ini", "a.csv:Zone.Identifier", "#a.csv#", "Icon.csv"]:
        (tmp_path / "inbox" / name).touch()
    assert [name for name, _ in listing(tmp_path / "inbox")] == ["inbox/Icon.csv"]
