"""The limits that docs/reference/limits.md states, shared by the server and the client."""

MESSAGE_BYTES = 64 << 20
WIDEST_ROW = 8192
LARGEST_VALUE = 1e15  # beyond this, the squared length of a wide row overflows float32
MOST_CLASSES = 50_000
MOST_CLASSES_A_CALL = 10_000
MOST_SAMPLES_A_CALL = 10_000  # changes of samples, or examples
MOST_SUGGESTIONS = 1_000
MOST_RESULTS_A_MESSAGE = 4_000_000  # rows x top_k
MOST_OPEN_JOBS = 100
MOST_OPEN_CALLS = 256  # of each kind
MOST_SAMPLES = 100_000_000

# A refusal that carries this trailer is for overload alone. Its value is how many milliseconds to wait.
RETRY_HINT = "grpc-retry-pushback-ms"

CHANNEL_OPTIONS = (
    ("grpc.max_receive_message_length", MESSAGE_BYTES),
    ("grpc.max_send_message_length", MESSAGE_BYTES),
)
