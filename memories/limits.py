"""The largest input that Remem accepts."""

BODY_BYTES = 16 * 1024 * 1024
# Lists and objects in a body. Each can take three bytes to send, and seventy or more to hold.
BODY_CONTAINERS = 500_000
CONTENT_BYTES = 100_000
QUERY_CHARS = 10_000
TAGS = 50
TAG_CHARS = 200
PROPERTIES_BYTES = 16 * 1024
PROPERTIES_DEPTH = 10
PROPERTY_CONDITIONS = 50
BATCH = 1_000
# What is said in a message of a thread, and the whole message as JSON with its tools' output.
MESSAGE_BYTES = 1024 * 1024
WHOLE_MESSAGE_BYTES = 15 * 1024 * 1024
MESSAGE_DEPTH = 50
MESSAGE_ID_CHARS = 10_000
# A Markdown file, which is imported in one request. Its path has to fit a B-tree entry.
NOTE_BYTES = 4 * 1024 * 1024
NOTE_SECTIONS = 20_000
PATH_BYTES = 2_000
# An item's value as JSON. Its path has PATH_BYTES too.
ITEM_BYTES = 1024 * 1024
ITEM_DEPTH = 50
ITEM_KEY_CHARS = 10_000
PATH_LABELS = 50
PATH_CONDITIONS = 10
ENTITIES = 100
RELATIONSHIPS = 200
NAMESPACES = 1_000
TTL_SECONDS = 36_525 * 86_400
SOURCE_CHARS = 10_000
# For key, author, thread_id and entity names. At four bytes each, they still fit a B-tree entry.
LABEL_CHARS = 500
