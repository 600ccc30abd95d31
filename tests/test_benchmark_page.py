from benchmarks.page import PAGE, with_section


def test_a_section_is_replaced_and_loses_its_targets():
    page = "Before\n<!-- a -->\nold\n<!-- end of a -->\nAfter\n"
    printed = "On S3:\n\n| Work | Target | Link | Seconds |\n| --- | --- | --- | --- |\n| One | 2 |  | 3 |\n"
    written = with_section(page, "a", printed)
    assert written == (
        "Before\n<!-- a -->\n\nOn S3:\n\n| Work | Seconds |\n| --- | --- |\n| One | 3 |\n\n<!-- end of a -->\nAfter\n"
    )
    assert with_section(written, "a", printed) == written


def test_the_page_has_a_table_for_each_section_and_no_targets():
    from benchmarks.__main__ import SECTIONS

    page = PAGE.read_text("utf-8")
    assert [name for name in SECTIONS if f"<!-- {name} -->\n\n" not in page] == []
    assert "target" not in page.lower()
