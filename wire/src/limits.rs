//! Every bound on size, count and time. `docs/limits-and-errors.md` lists them for users.

use std::time::Duration;

pub const MESSAGE_BYTES: usize = 64 << 20;
/// Wasm memory ends at 4 GiB, and a message is held up to three times while its buffer grows.
pub const LARGEST_MESSAGE_LIMIT: usize = 512 << 20;
pub const CALLS_IN_FLIGHT: usize = 4096;
pub const BATCH_MESSAGES: usize = 16_384;
/// Metadata, token replies and the bodies of HTTP errors.
pub const DOCUMENT_BYTES: usize = 1 << 20;
/// Output that the client has not read, past which its input is not read either.
pub const UNREAD_OUTPUT_BYTES: usize = 16 << 20;
pub const REDIRECTS: usize = 5;
pub const COOKIES: usize = 64;
pub const LIST_PAGES: usize = 10_000;
/// Behind one router, and what each may put in one list.
pub const SERVERS: usize = 256;
pub const SERVER_NAME_BYTES: usize = 128;
pub const LISTED_ITEMS: usize = 50_000;
pub const LISTED_BYTES: usize = 32 << 20;
pub const INPUT_ROUNDS: usize = 10;
pub const PARKED_CALLS: usize = 256;
/// The questions that one call may have open.
pub const QUESTIONS_PER_CALL: usize = 256;
/// The resources that one `subscriptions/listen` may name.
pub const SUBSCRIPTIONS: usize = 65_536;

/// Requests that the bridge makes for itself. Relayed calls have no limit.
pub const OWN_REQUEST: Duration = Duration::from_secs(30);
/// The `ping` that tells whether a session lives.
pub const SESSION_PING: Duration = Duration::from_secs(5);
/// How long a body may be silent after what looks like a whole message, before that is taken as one.
pub const UNFINISHED_FRAME: Duration = Duration::from_millis(250);
/// How long an answer is expected on the listening stream after a 202: at first, and once one has come that way.
pub const ANSWER_ELSEWHERE: Duration = Duration::from_secs(3);
pub const ANSWER_ELSEWHERE_AGAIN: Duration = Duration::from_secs(300);
/// How long the others wait for one of several servers. A little under 8 s, so that the answer is out by then.
pub const SLOW_SERVER: Duration = Duration::from_secs(7);
pub const ERROR_BODY: Duration = Duration::from_secs(2);
/// How long a server that refuses connections is waited for, before and after its first answer.
pub const SERVER_START: Duration = Duration::from_secs(5);
pub const SERVER_RESTART: Duration = Duration::from_secs(2);
/// How long an event stream may take to name its endpoint where HTTP+SSE is only a guess.
pub const ENDPOINT_GLANCE: Duration = Duration::from_secs(3);
/// How far into a session its calls wait for the listening stream, whose headers a server may hold back.
pub const STREAM_HEAD_START: Duration = Duration::from_millis(500);
/// The longest `Retry-After` that is waited out instead of reported.
pub const RETRY_AFTER: Duration = Duration::from_secs(3);
/// How long a stream may stay open after its answer, so that its connection can be used again.
pub const LINGER: Duration = Duration::from_secs(1);
/// How long a cancellation or the closing DELETE may hold up what follows it.
pub const FAREWELL: Duration = Duration::from_secs(2);
pub const DRAIN: Duration = Duration::from_secs(60);
pub const LONGEST_BACKOFF: Duration = Duration::from_secs(30);
pub const PARKED_CALL: Duration = Duration::from_secs(600);
pub const SIGN_IN: Duration = Duration::from_secs(600);
/// How long a request waits on a person before the client is told that sign-in is pending.
pub const SIGN_IN_PATIENCE: Duration = Duration::from_secs(20);
/// The same for one of several servers, where it holds up the others' lists. It ends well before `SLOW_SERVER`.
pub const ROUTED_SIGN_IN: Duration = Duration::from_secs(4);
/// How long no tab is opened after the server has refused a token fresh from a sign-in.
pub const SIGN_IN_COOL_DOWN: Duration = Duration::from_secs(300);
