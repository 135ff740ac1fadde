from nodemt_cli.formats.tables.json_lines import json_pairs, line_records
from nodemt_cli.text.languages import Direction


def test_columns_name_the_first_records_keys_however_later_ones_order_them():
    records = line_records(['{"left": "one", "right": "uno"}', '{"right": "dos", "left": "two"}'], "corpus")
    pairs = json_pairs(records, Direction("en", "es"), ["en", "es"], "corpus")
    assert [(source, target) for _, source, target, _ in pairs] == [("one", "uno"), ("two", "dos")]
