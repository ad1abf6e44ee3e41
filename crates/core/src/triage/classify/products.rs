//! Tells whose list a numbered code is from: 1205 is a lock's timeout in MySQL, and a deadlock in SQL Server.
//!
//! The signs are looked for in the whole text, since they are often in the package names that the rules pass over.

use std::sync::LazyLock;

use regex::bytes::{Regex, RegexBuilder};

/// The mark that the rules use for each product, and the signs of it in lower case.
const PRODUCTS: [(&str, &[&str]); 18] = [
    (
        "#mysql",
        &[
            "mysql",
            "mariadb",
            "hy000",
            "(28000)",
            "(42000)",
            "(23000)",
            "operationalerror",
            "tidb",
        ],
    ),
    (
        "#mssql",
        &[
            "mssql",
            "sqlserver",
            "sql server",
            "sqlclient",
            "clientconnectionid",
            ", level ",
            "tedious",
        ],
    ),
    ("#sqlite", &["sqlite"]),
    ("#db2", &["db2", "sqlcode"]),
    ("#snowflake", &["snowflake", "(08001)"]),
    ("#clickhouse", &["clickhouse", "db::exception"]),
    (
        "#sql",
        &[
            "sql",
            "postgres",
            "psycopg",
            "pgx",
            "pgcode",
            "pq:",
            "odbc",
            "jdbc",
            "database",
            "cockroach",
        ],
    ),
    ("#mongo", &["mongo", "codename"]),
    ("#redis", &["redis", "jedis", "valkey", "lettuce", "replyerror"]),
    ("#kafka", &["kafka"]),
    ("#amqp", &["amqp", "rabbit", "pika."]),
    ("#mqtt", &["mqtt", "connack"]),
    ("#ibmmq", &["mqrc", "mqcc", "ibm.mq", "mqexception", "pymqi", "mqje"]),
    ("#smtp", &["smtp", "mailer"]),
    ("#ldap", &["ldap"]),
    ("#curl", &["curl"]),
    ("#grpc", &["grpc"]),
    ("#apple", &["nsurlerror", "nscocoaerror", "cfnetwork"]),
];
/// The products whose errors carry a SQLSTATE, which the rules know as `#sql`.
const SPEAK_SQL: [&str; 4] = ["#mysql", "#mssql", "#db2", "#snowflake"];

static SIGNS: LazyLock<Regex> = LazyLock::new(|| {
    let signs = PRODUCTS.iter().flat_map(|(_, signs)| signs.iter());
    let signs: Vec<_> = signs.map(|sign| regex::escape(sign)).collect();
    RegexBuilder::new(&signs.join("|"))
        .unicode(false)
        .case_insensitive(true)
        .build()
        .expect("the signs are escaped")
});

pub(super) fn has_sign(text: &[u8]) -> bool {
    SIGNS.is_match(text)
}

/// Adds to `marks` those of the products that `text` names.
pub(super) fn add_named(text: &str, marks: &mut Vec<&'static str>) {
    for found in SIGNS.find_iter(text.as_bytes()) {
        let is_found = |sign: &&str| sign.as_bytes().eq_ignore_ascii_case(found.as_bytes());
        let Some(&(mark, _)) = PRODUCTS.iter().find(|(_, signs)| signs.iter().any(is_found)) else {
            continue;
        };
        let sql = SPEAK_SQL.contains(&mark).then_some("#sql");
        for mark in sql.into_iter().chain([mark]) {
            if !marks.contains(&mark) {
                marks.push(mark);
            }
        }
    }
}
