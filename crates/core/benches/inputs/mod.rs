//! Long texts as programs really write them. `n` changes their numbers, and `subject` their words.

use std::fmt::Write;

use serde_json::json;

const JAVA_METHODS: [&str; 12] = [
    "com.example.shop.orders.OrderService.placeOrder",
    "com.example.shop.orders.OrderService$$SpringCGLIB$$0.placeOrder",
    "java.base/jdk.internal.reflect.DirectMethodHandleAccessor.invoke",
    "org.springframework.aop.framework.ReflectiveMethodInvocation.proceed",
    "org.springframework.transaction.interceptor.TransactionAspectSupport.invokeWithinTransaction",
    "org.springframework.web.servlet.DispatcherServlet.doDispatch",
    "org.springframework.web.servlet.FrameworkServlet.processRequest",
    "jakarta.servlet.http.HttpServlet.service",
    "org.apache.catalina.core.ApplicationFilterChain.doFilter",
    "org.apache.catalina.authenticator.AuthenticatorBase.invoke",
    "org.apache.coyote.http11.Http11Processor.service",
    "java.base/java.lang.Thread.run",
];

/// A word that is different for each `n`, and has no digit.
pub(crate) fn subject(n: usize) -> String {
    const SYLLABLES: [&str; 10] = ["ba", "de", "li", "mo", "nu", "ra", "se", "ti", "vo", "ka"];
    [1, 10, 100, 1000, 10_000]
        .map(|place| SYLLABLES[n / place % 10])
        .concat()
}

/// `start`, and then the pieces that it takes to reach `bytes`.
fn filled(start: String, bytes: usize, piece: impl Fn(usize) -> String) -> String {
    let mut text = start;
    let mut place = 0;
    while text.len() < bytes {
        text += &piece(place);
        place += 1;
    }
    text
}

pub(crate) fn java(subject: &str, n: usize, bytes: usize) -> String {
    let frame = |place: usize| {
        let method = JAVA_METHODS[place % JAVA_METHODS.len()];
        let class = method.rsplit('.').nth(1).unwrap_or_default();
        format!("\n\tat {method}({class}.java:{})", 40 + place * 37 % 1200)
    };
    let start = format!("java.lang.IllegalStateException: the {subject} of order {n} cannot be settled");
    let mut outer = filled(start, bytes * 2 / 3, frame);
    let _ = write!(
        outer,
        "\nCaused by: com.example.LedgerException: off by {} cents",
        n % 977
    );
    filled(outer, bytes, frame)
}

pub(crate) fn python(subject: &str, n: usize, bytes: usize) -> String {
    let frame = |place: usize| {
        format!(
            "\n  File \"/usr/lib/python3.12/site-packages/django/core/handlers/base.py\", line {}, in _get_response\n    \
             response = wrapped_callback(request, *callback_args, **callback_kwargs)",
            40 + place * 37
        )
    };
    let frames = filled("Traceback (most recent call last):".into(), bytes, frame);
    format!("{frames}\nValueError: the {subject} of order {n} cannot be settled")
}

pub(crate) fn node(subject: &str, n: usize, bytes: usize) -> String {
    let frame = |place: usize| {
        format!(
            "\n    at async Router.handle (/app/node_modules/@nestjs/core/router/router-proxy.js:{}:17)",
            9 + place * 37
        )
    };
    filled(
        format!("Error: the {subject} of order {n} cannot be settled"),
        bytes,
        frame,
    )
}

pub(crate) fn minified_json(subject: &str, n: usize, bytes: usize) -> String {
    let item = |place: usize| {
        let id = n + place * 7919;
        format!(r#"{{"id":{id},"sku":"AB-{place}","name":"Blue mug","price":12.5,"tags":["home","sale"],"ok":true}},"#)
    };
    filled(format!(r#"the {subject} was unexpected: {{"items":["#), bytes, item) + "{}]}"
}

pub(crate) fn minified_script(subject: &str, n: usize, bytes: usize) -> String {
    let function = |place: usize| {
        format!(
            r#"function a{place}(e,t){{var n=e.props,r=t&&t.length>{n}?t[0]:null;if(!n)return"none";for(var o=0;o<r.length;o++)this.state[o]=r[o].value||{{}};return n.map(function(e){{return e.id}})}}"#
        )
    };
    filled(format!("TypeError: {subject} is not a function in "), bytes, function)
}

/// What Sentry's SDK for Python sends of an exception with 20 frames.
pub(crate) fn sentry_envelope(n: usize) -> Vec<u8> {
    let frame = |place: usize| {
        let source = "        response = wrapped_callback(request, *callback_args, **callback_kwargs)";
        json!({
            "filename": "django/core/handlers/base.py",
            "abs_path": "/usr/lib/python3.12/site-packages/django/core/handlers/base.py",
            "function": "_get_response",
            "module": "django.core.handlers.base",
            "lineno": 40 + place * 37,
            "pre_context": ([source; 5]),
            "context_line": source,
            "post_context": ([source; 5]),
            "vars": {"request": "<WSGIRequest: POST '/orders'>", "callback_args": []},
            "in_app": place > 16,
        })
    };
    let event = json!({
        "event_id": format!("{n:032x}"),
        "level": "error",
        "platform": "python",
        "environment": "production",
        "server_name": "checkout-7d9f8",
        "exception": {"values": [{
            "type": "ValueError",
            "value": format!("the total of order {n} cannot be settled"),
            "stacktrace": {"frames": (0..20).map(frame).collect::<Vec<_>>()},
        }]},
    });
    faultgate_core::ingest::sentry::wrap(event.to_string().as_bytes())
}
