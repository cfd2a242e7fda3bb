"""Which characters are Chinese."""

import re

# The inside of a character class: the zero, and every block of ideographs.
CHINESE = "\u3007\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U000323af"

has_chinese = re.compile(f"[{CHINESE}]").search
