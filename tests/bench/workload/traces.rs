//! Exceptions with stack traces, as Java, Python and Node print them.

use fastrand::Rng;

use crate::harness::Failure;

#[derive(Clone, Copy)]
pub(crate) enum Language {
    Java,
    Python,
    Node,
}

/// How much the exceptions of one kind have in common.
#[derive(Clone, Copy)]
pub(crate) enum Variety {
    /// The same words and frames, with other numbers in the message.
    Repeating,
    /// Other words and other frames too.
    Distinct,
}

pub(crate) struct Exception {
    pub language: Language,
    pub error_type: &'static str,
    pub message: String,
    /// The innermost first.
    pub frames: Vec<Frame>,
}

pub(crate) struct Frame {
    pub module: &'static str,
    pub function: &'static str,
    pub file: String,
    pub line: u32,
    /// Only Python prints it.
    pub source: &'static str,
}

/// A type and a message, in which each `#` stands for a number.
type Kind = (&'static str, &'static str);

/// Two outages and then two bugs, as in the other languages.
const JAVA_KINDS: [Kind; 4] = [
    (
        "java.sql.SQLTransientConnectionException",
        "HikariPool-1 - Connection is not available, request timed out after #ms (waiting=#)",
    ),
    (
        "org.springframework.web.client.ResourceAccessException",
        "I/O error on GET request for \"http://stock:8080/v1/items/#\": Connection refused",
    ),
    (
        "java.lang.IllegalStateException",
        "order # cannot be shipped, since parcel # has no label",
    ),
    (
        "java.lang.IndexOutOfBoundsException",
        "Index # out of bounds for length #",
    ),
];
const PYTHON_KINDS: [Kind; 4] = [
    (
        "psycopg.OperationalError",
        "connection to server at \"orders-db\", port 5432 failed: Connection refused (job #)",
    ),
    (
        "httpx.HTTPStatusError",
        "Server error '503 Service Unavailable' for url 'https://pay.example.com/v2/charges/#'",
    ),
    (
        "ValueError",
        "invoice # has a total of # cents, which its lines do not add up to",
    ),
    ("KeyError", "'discount_#'"),
];
const NODE_KINDS: [Kind; 4] = [
    ("Error", "could not load cart #: connect ECONNREFUSED 10.0.3.7:6379"),
    ("AxiosError", "timeout of #ms exceeded"),
    ("TypeError", "Cannot read properties of undefined (reading 'price')"),
    ("RangeError", "page # is past the last page, which is #"),
];
/// Which of a language's kinds is always a bug of the application's own.
pub(crate) const BUG: usize = 2;
pub(crate) const KINDS: usize = 4;

const JAVA_CLASSES: &str = "com.example.shop.orders.OrderService com.example.shop.orders.OrderController \
    com.example.shop.stock.StockClient com.zaxxer.hikari.pool.HikariPool org.hibernate.internal.SessionImpl \
    org.springframework.aop.framework.ReflectiveMethodInvocation org.springframework.web.servlet.DispatcherServlet \
    org.springframework.transaction.interceptor.TransactionInterceptor org.apache.catalina.core.ApplicationFilterChain \
    org.springframework.security.web.authentication.AnonymousAuthenticationFilter org.apache.coyote.http11.Http11Processor \
    org.springframework.security.web.access.ExceptionTranslationFilter io.github.resilience4j.timelimiter.TimeLimiter \
    org.apache.tomcat.util.net.SocketProcessorBase java.util.concurrent.ThreadPoolExecutor";
const PYTHON_MODULES: &str = "shop.billing.invoices shop.billing.views shop.auth.tokens django.core.handlers.base \
    django.db.backends.utils django.middleware.csrf httpx._client httpcore._sync.connection_pool celery.app.trace";
const NODE_MODULES: &str = "shop.cart.totals shop.cart.routes shop.auth.session express.lib.router.layer \
    express.lib.router.route axios.lib.core.settle ioredis.built.connectors.StandaloneConnector p-retry.index";
const CAMEL_FUNCTIONS: &str = "invoke proceed doFilter doFilterInternal getConnection execute handleRequest process \
    runWorker checkToken withTimeout loadOrder dispatch authenticate";
const SNAKE_FUNCTIONS: &str =
    "__call__ inner get_response handle_request send execute connect check_token load_invoice";
const PYTHON_SOURCES: [&str; 5] = [
    "response = get_response(request)",
    "return self.cursor.execute(sql, params)",
    "stream = self._connect(request, timeout=timeout)",
    "user = authenticate(request, token=token)",
    "total = sum(line.amount for line in invoice.lines)",
];
const WORDS: &str = "ledger parcel coupon basket refund depot invoice courier voucher tariff receipt pallet \
    merging pricing routing packing sorting booking weighing stamping early foreign partial weekly spare frozen";

impl Exception {
    /// One of a language's `KINDS`, with frames that print to about `bytes`.
    pub(crate) fn new(language: Language, kind: usize, variety: Variety, bytes: usize, random: &mut Rng) -> Self {
        let (error_type, template) = match language {
            Language::Java => JAVA_KINDS[kind],
            Language::Python => PYTHON_KINDS[kind],
            Language::Node => NODE_KINDS[kind],
        };
        let mut message = with_numbers(template, random);
        let frames_seed = match variety {
            Variety::Repeating => kind as u64,
            Variety::Distinct => {
                let words: Vec<_> = WORDS.split(' ').collect();
                let phrase = [(); 6].map(|()| pick(&words, random)).join(" ");
                message = format!("{phrase}: {message}");
                random.u64(..)
            }
        };
        Self {
            language,
            error_type,
            message,
            frames: frames(language, bytes, &mut Rng::with_seed(frames_seed)),
        }
    }

    /// All that the language prints.
    pub(crate) fn text(&self) -> String {
        let headline = format!("{}: {}\n", self.error_type, self.message);
        let frames = self.frames.iter().map(|frame| frame.text(self.language));
        match self.language {
            Language::Java | Language::Node => format!("{headline}{}", frames.collect::<String>()),
            Language::Python => {
                let frames: String = frames.rev().collect();
                format!("Traceback (most recent call last):\n{frames}{headline}")
            }
        }
    }

    /// As a client package reports it.
    pub(crate) fn failure(&self) -> Failure {
        Failure {
            error_type: self.error_type.into(),
            message: self.message.clone(),
            detail: self.text(),
            ..Failure::default()
        }
    }
}

impl Frame {
    fn text(&self, language: Language) -> String {
        let Self {
            module,
            function,
            file,
            line,
            source,
        } = self;
        match language {
            Language::Java => format!("\tat {module}.{function}({file}:{line})\n"),
            Language::Python => format!("  File \"{file}\", line {line}, in {function}\n    {source}\n"),
            Language::Node => format!("    at {function} ({file}:{line}:17)\n"),
        }
    }
}

fn frames(language: Language, bytes: usize, random: &mut Rng) -> Vec<Frame> {
    let names = match language {
        Language::Java => [JAVA_CLASSES, CAMEL_FUNCTIONS],
        Language::Python => [PYTHON_MODULES, SNAKE_FUNCTIONS],
        Language::Node => [NODE_MODULES, CAMEL_FUNCTIONS],
    };
    let [modules, functions] = names.map(|names| names.split(' ').collect::<Vec<_>>());
    let (mut frames, mut printed) = (Vec::new(), 0);
    while printed < bytes {
        let module = pick(&modules, random);
        let frame = Frame {
            module,
            function: pick(&functions, random),
            file: file_of(language, module),
            line: random.u32(20..1200),
            source: pick(&PYTHON_SOURCES, random),
        };
        printed += frame.text(language).len();
        frames.push(frame);
    }
    frames
}

fn file_of(language: Language, module: &str) -> String {
    let (path, own) = (module.replace('.', "/"), module.starts_with("shop."));
    match language {
        Language::Java => format!("{}.java", module.rsplit('.').next().unwrap()),
        Language::Python if own => format!("/app/{path}.py"),
        Language::Python => format!("/usr/local/lib/python3.12/site-packages/{path}.py"),
        Language::Node if own => format!("/app/{path}.js"),
        Language::Node => format!("/app/node_modules/{path}.js"),
    }
}

fn with_numbers(template: &str, random: &mut Rng) -> String {
    let mut text = template.to_owned();
    while text.contains('#') {
        text = text.replacen('#', &random.u32(100..100_000).to_string(), 1);
    }
    text
}

fn pick(choices: &[&'static str], random: &mut Rng) -> &'static str {
    choices[random.usize(..choices.len())]
}
