"""The limits that docs/reference/limits.md states, shared by the server and the client."""

MESSAGE_BYTES = 64 << 20
WIDEST_ROW = 8192
LARGEST_VALUE = 1e15  # beyond this, the squared length of a wide row overflows float32
MOST_CLASSES = 50_000
MOST_CLASSES_A_CALL = 10_000
MOST_SAMPLES_A_CALL = 10_000  # changes of samples, or examples
MOST_SUGGESTIONS = 1_000
MOST_GROUPS = 100
MOST_GROUPED_SAMPLES = 8192  # more are sampled
MOST_CHECKED_LABELS = 200_000  # more are sampled
LONGEST_SHOWN_TEXT = 10_000  # characters of a text that is shown for review; a spreadsheet's cell holds 32,767
SHOWN_CONTENT_BYTES = 32 << 20  # of the texts and images in one list for review
MOST_RESULTS_A_MESSAGE = 4_000_000  # rows x top_k
MOST_OPEN_JOBS = 100
MOST_OPEN_CALLS = 256  # of each kind
MOST_SAMPLES = 100_000_000
MOST_CORRECTIONS = 10_000  # of a classifier; older ones stay as training samples
MOST_CORRECTIONS_A_CALL = 200  # rows of one Correct. With the guards, an upload of no more is taken as corrections too
MOST_NONE_OF_THESE = 2048  # training samples with that label, whose like a classifier rejects
MOST_TRAFFIC_ROWS = 100_000  # in a classifier's sample of its traffic
LONGEST_TEXT = 200_000  # characters
MOST_TOKENS_A_TEXT = 8192  # the rest of a longer text is left unread, with a warning
MOST_PIXELS = 64_000_000  # of one image
LONGEST_SIDE = 65_535  # scaling a thin strip takes memory for its length, however few pixels it has
STORED_IMAGE_SIDE = 512  # a sample's image is kept with at most this many pixels on its longer side
MOST_TEXTS_A_MESSAGE = 10_000
MOST_IMAGES_A_MESSAGE = 256
MOST_LABELS_A_CALL = 256
MOST_DESCRIPTIONS_A_CLASS = 32
MOST_ENCODING_CALLS = 192  # that wait for an encoder at once, so that calls with vectors still get in
LARGEST_ENCODER_BYTES = 4 << 30  # of an uploaded folder
UNDO_DAYS = 7  # for which an import or a labelling can be undone
UNDO_REPLACED_SAMPLES = 1000  # undo keeps as many replaced samples as the classifier has samples, or this many

# A refusal that carries this trailer is for overload alone. Its value is how many milliseconds to wait.
RETRY_HINT = "grpc-retry-pushback-ms"

CHANNEL_OPTIONS = (
    ("grpc.max_receive_message_length", MESSAGE_BYTES),
    ("grpc.max_send_message_length", MESSAGE_BYTES),
)
