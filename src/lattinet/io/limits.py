"""The most that lattinet reads. Anything larger is refused before it fills the memory."""

COLUMNS = 250_000
CELL_CHARACTERS = 1_000_000
LINE_CHARACTERS = 32_000_000
IMAGE_PIXELS = 64_000_000
WORKBOOK_BYTES = 1_000_000_000
WORKBOOK_CELLS = 50_000_000
# How many times its packed size a workbook may unpack to. Real ones reach about 20.
WORKBOOK_GROWTH = 100
MODEL_HEADER_BYTES = 64_000_000
# `save` does not compress, so only a file that was packed again can grow at all.
MODEL_GROWTH_BYTES = 256_000_000
