//! A lane's metrics as the two exports show them, on a local recorder.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use faultgate_core::model::tally::{Counter, Ending, Standing, Tally};
use faultgate_proto::v1::{Category, Tier};
use metrics_util::layers::FanoutBuilder;
use opentelemetry::KeyValue;
use opentelemetry_sdk::error::OTelSdkResult;
use opentelemetry_sdk::metrics::Temporality;
use opentelemetry_sdk::metrics::data::{AggregatedMetrics, MetricData, ResourceMetrics};
use opentelemetry_sdk::metrics::exporter::PushMetricExporter;
use parking_lot::Mutex;

use super::*;

const SERVICES_MAX: usize = 200;
const MINUTE_MS: u64 = 60_000;

fn run(test: impl FnOnce(LaneMetrics, Exposition)) {
    let prometheus = Prometheus::new().unwrap();
    metrics::with_local_recorder(&prometheus, || {
        test(LaneMetrics::new("l", SERVICES_MAX), prometheus.exposition())
    });
}

fn tally(counts: impl IntoIterator<Item = (Counter, f64)>) -> Tally {
    Tally {
        counts: counts.into_iter().collect(),
        recoveries: Default::default(),
    }
}

fn failure(service: &str, code: &str) -> (Counter, f64) {
    (
        Counter::Failures {
            service: service.into(),
            category: Category::Network,
            code: code.into(),
            tier: Tier::B,
        },
        1.0,
    )
}

fn ended(outcome: Ending, count: f64) -> (Counter, f64) {
    (
        Counter::Outcomes {
            service: "api".into(),
            category: Category::Network,
            tier: Tier::B,
            outcome,
        },
        count,
    )
}

fn samples(text: &str) -> impl Iterator<Item = (&str, f64)> {
    let lines = text
        .lines()
        .filter(|line| !line.starts_with('#'))
        .filter_map(|line| line.rsplit_once(' '));
    lines.map(|(sample, value)| (sample, value.parse().unwrap()))
}

/// The values of the samples that contain `part`.
fn values(text: &str, part: &str) -> Vec<f64> {
    samples(text)
        .filter(|(sample, _)| sample.contains(part))
        .map(|(_, value)| value)
        .collect()
}

fn read(page: &Exposition, part: &str) -> Vec<f64> {
    values(&page.render(None, Instant::now()), part)
}

#[test]
fn the_reference_lists_exactly_the_table() {
    let page = std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/metrics.md")).unwrap();
    let rows = page.lines().filter(|line| line.starts_with("| `faultgate_"));
    let listed: Vec<_> = rows
        .map(|row| row.split('|').skip(1).take(3).collect::<String>())
        .collect();
    let declared = table::ALL.iter().map(|metric| {
        let labels: Vec<_> = metric.labels.iter().copied().filter(|&label| label != "lane").collect();
        format!(
            "`{}` {} {}",
            metric.name,
            format!("{:?}", metric.kind).to_lowercase(),
            labels.join(", ")
        )
    });
    let tidy = |row: String| row.split_whitespace().collect::<Vec<_>>().join(" ");
    assert_eq!(
        listed.into_iter().map(tidy).collect::<Vec<_>>(),
        declared.map(tidy).collect::<Vec<_>>()
    );
}

#[test]
fn the_ratio_covers_fifteen_minutes_and_is_absent_without_a_term() {
    run(|lane, page| {
        lane.record(&tally([ended(Ending::Closed, 5.0)]), 0);
        assert_eq!(read(&page, r#"tier="B",outcome="gave_up""#), [0.0]);
        assert_eq!(read(&page, "recovery_ratio"), [0.0; 0]);
        lane.record(&tally([ended(Ending::Recovered, 7.0)]), 0);
        lane.record(
            &tally([ended(Ending::GaveUp, 2.0), ended(Ending::Abandoned, 1.0)]),
            10 * MINUTE_MS,
        );
        assert_eq!(read(&page, "recovery_ratio"), [0.7]);
        lane.record(&Tally::default(), 15 * MINUTE_MS);
        assert_eq!(read(&page, "recovery_ratio"), [0.0]);
        lane.record(&Tally::default(), 25 * MINUTE_MS);
        assert!(!page.render(None, Instant::now()).contains("recovery_ratio"));
    });
}

fn change(service: &str, tier: Tier, conditions: i64, notifying: i64) -> ((String, Tier), Standing) {
    ((service.into(), tier), Standing { conditions, notifying })
}

#[test]
fn what_stands_shows_again_after_a_stall_and_starts_from_zero_with_a_new_engine() {
    run(|lane, page| {
        lane.change_standing(&[change("api", Tier::A, 2, 1)].into());
        lane.owner(false);
        lane.change_standing(&[].into());
        assert_eq!(read(&page, "faultgate_conditions"), [2.0]);
        lane.forget_standing();
        lane.change_standing(&[change("api", Tier::A, 3, 0)].into());
        assert_eq!(read(&page, "faultgate_conditions"), [3.0]);
        assert_eq!(read(&page, "faultgate_notify_conditions"), [0.0]);
    });
}

#[test]
fn what_no_longer_stands_or_is_no_longer_owned_goes_to_zero() {
    run(|lane, page| {
        lane.change_standing(&[change("api", Tier::A, 2, 1), change("db", Tier::B, 1, 0)].into());
        assert_eq!(
            read(&page, r#"notify_conditions{lane="l",producer="api",tier="A"}"#),
            [1.0]
        );
        assert_eq!(
            read(&page, r#"notify_conditions{lane="l",producer="db",tier="B"}"#),
            [0.0]
        );
        lane.change_standing(&[change("api", Tier::A, -2, -1), change("db", Tier::B, 2, 1)].into());
        assert_eq!(read(&page, r#"notify_conditions{lane="l",producer="api""#), [0.0]);
        assert_eq!(read(&page, r#"notify_conditions{lane="l",producer="db""#), [1.0]);
        assert_eq!(
            read(&page, r#"faultgate_conditions{lane="l",producer="api",tier="A"}"#),
            [0.0]
        );
        assert_eq!(read(&page, r#"faultgate_conditions{lane="l",producer="db""#), [3.0]);
        lane.record(&tally([ended(Ending::Recovered, 1.0)]), 0);
        lane.owner(false);
        assert_eq!(read(&page, "faultgate_conditions"), [0.0, 0.0]);
        assert_eq!(read(&page, "faultgate_notify_conditions"), [0.0, 0.0]);
        assert_eq!(read(&page, "recovery_ratio"), [0.0; 0]);
    });
}

#[test]
fn what_fell_back_has_its_own_outcome_and_counts_as_recovered() {
    run(|lane, page| {
        lane.record(&tally([ended(Ending::FellBack, 3.0), ended(Ending::GaveUp, 1.0)]), 0);
        assert_eq!(read(&page, r#"outcome="fell_back""#), [3.0]);
        assert_eq!(read(&page, r#"outcome="recovered""#), [0.0]);
        assert_eq!(read(&page, "recovery_ratio"), [0.75]);
    });
}

#[test]
fn a_flood_of_dependencies_is_capped_alike_in_both_metrics_and_loses_no_count() {
    let failure_on = |service: &str, dependency: &str| {
        let counter = Counter::DependencyFailures {
            service: service.into(),
            dependency: dependency.into(),
        };
        (counter, 1.0)
    };
    let calls_to = |dependency: &str, ok, count| {
        let counter = Counter::DependencyCalls {
            service: "crawler".into(),
            dependency: dependency.into(),
            ok,
        };
        (counter, count)
    };
    run(|lane, page| {
        lane.record(&tally([failure_on("crawler", "index:9200")]), 0);
        lane.record(&tally((0..1000).map(|n| calls_to(&format!("host{n}"), false, 1.0))), 0);
        lane.record(&tally((0..1000).map(|n| failure_on("crawler", &format!("host{n}")))), 0);
        lane.record(
            &tally([
                calls_to("index:9200", true, 40.0),
                failure_on("orders", "orders-db:5432"),
            ]),
            0,
        );

        let over_the_cap = (1001 - caps::SERIES_PER_PRODUCER_MAX) as f64;
        assert_eq!(read(&page, r#"dependency="_other"}"#), [over_the_cap]);
        assert_eq!(read(&page, r#"dependency="_other",result="failed"}"#), [over_the_cap]);
        assert_eq!(read(&page, r#"dependency="index:9200",result="ok"}"#), [40.0]);
        assert_eq!(read(&page, r#"dependency="index:9200",result="failed"}"#), [0.0]);
        assert_eq!(read(&page, r#"producer="orders",dependency="orders-db:5432"}"#), [1.0]);
        assert_eq!(read(&page, "dependency_failures_total").iter().sum::<f64>(), 1002.0);
        assert_eq!(read(&page, "dependency_calls_total").iter().sum::<f64>(), 1040.0);
    });
}

#[test]
fn fractions_add_up() {
    run(|lane, page| {
        for amount in [0.1; 10].into_iter().chain([f64::NAN, -1.0, 2.5]) {
            lane.record(
                &tally([(
                    Counter::Wasted {
                        service: "api".into(),
                        unit: "usd".into(),
                    },
                    amount,
                )]),
                0,
            );
        }
        assert_eq!(read(&page, "wasted"), [3.0]);
    });
}

#[test]
fn floods_are_capped_without_losing_a_count_or_a_quiet_services_labels() {
    run(|lane, page| {
        lane.record(
            &tally((0..6000).map(|n| failure(&format!("loud{}", n % 20), &format!("C{n}")))),
            0,
        );
        lane.record(&tally([failure("quiet", "RARE")]), 0);
        lane.record(&tally((0..1000).map(|n| failure(&format!("s{n}"), "X"))), 0);
        assert_eq!(read(&page, r#"producer="quiet",category="network",code="RARE""#), [1.0]);
        assert_eq!(read(&page, r#"producer="_other""#), [(1021 - SERVICES_MAX) as f64]);
        let failures = read(&page, "failures_total");
        assert_eq!(failures.iter().sum::<f64>(), 7001.0);
        assert!(failures.len() < 2500, "{}", failures.len());
    });
}

#[test]
fn backslashes_and_quotes_are_kept_apart() {
    run(|lane, page| {
        lane.record(
            &tally([r"a\b", r"a\\b", r#"a\""#, "a\"", "a\\\n"].map(|code| failure("api", code))),
            0,
        );
        let first_scrape = page.render(Some([10, 0, 0, 1].into()), Instant::now());
        for written in [r#""a\\b""#, r#""a\\\\b""#, r#""a\\\"""#, r#""a\"""#, r#""a\\\n""#] {
            assert_eq!(
                (read(&page, written), values(&first_scrape, written)),
                (vec![1.0], vec![0.0]),
                "{written}"
            );
        }
    });
}

#[test]
fn each_scraper_reads_a_new_series_as_zero_once() {
    run(|lane, page| {
        let scrape = |peer: u16, after_s: u64| {
            let peer = IpAddr::from([0xfd00, 0, 0, 0, 0, 0, 0, peer]);
            let text = page.render(Some(peer), Instant::now() + Duration::from_secs(after_s));
            ["failures_total", "recovery_seconds", "subscribers"]
                .map(|part| values(&text, part).iter().sum::<f64>() > 0.0)
        };
        scrape(1, 0);
        lane.subscribers(1);
        lane.record(
            &Tally {
                recoveries: [(("api".into(), Category::Network), vec![5])].into(),
                ..tally([failure("api", "X")])
            },
            0,
        );
        assert_eq!(read(&page, "failures_total"), [1.0]);
        for peer in [1, 2] {
            assert_eq!([scrape(peer, 1), scrape(peer, 2)], [[false, false, true], [true; 3]]);
        }
        (3..=zero_first::SCRAPERS_MAX).for_each(|peer| _ = scrape(peer as u16, 3));
        assert_eq!(scrape(999, 4), [true; 3], "a scraper that cannot be remembered");
        assert_eq!(scrape(1000, 3600), [true; 3], "an old series and a new scraper");
    });
}

/// Keeps the last export, named as Prometheus would, with each series' labels sorted.
#[derive(Clone, Default)]
struct Receiver(Arc<Mutex<BTreeMap<String, f64>>>);

fn sorted(name: &str, labels: impl Iterator<Item = String>) -> String {
    let mut labels: Vec<_> = labels.collect();
    labels.sort();
    format!("{name} {labels:?}")
}

impl PushMetricExporter for Receiver {
    async fn export(&self, export: &ResourceMetrics) -> OTelSdkResult {
        let mut received = BTreeMap::new();
        for metric in export.scope_metrics().flat_map(|scope| scope.metrics()) {
            let mut put = |suffix: &str, labels: Vec<&KeyValue>, value: f64| {
                let labels = labels.iter().map(|label| format!("{}=\"{}\"", label.key, label.value));
                received.insert(sorted(&format!("{}{suffix}", metric.name()), labels), value);
            };
            match metric.data() {
                AggregatedMetrics::U64(MetricData::Sum(sum)) => {
                    sum.data_points()
                        .for_each(|point| put("", point.attributes().collect(), point.value() as f64));
                }
                AggregatedMetrics::F64(MetricData::Gauge(gauge)) => {
                    gauge
                        .data_points()
                        .for_each(|point| put("", point.attributes().collect(), point.value()));
                }
                AggregatedMetrics::F64(MetricData::Histogram(histogram)) => {
                    for point in histogram.data_points() {
                        assert_eq!(point.bounds().collect::<Vec<_>>(), table::BUCKETS_SECONDS);
                        put("_sum", point.attributes().collect(), point.sum());
                        put("_count", point.attributes().collect(), point.count() as f64);
                    }
                }
                other => panic!("{other:?}"),
            }
        }
        *self.0.lock() = received;
        Ok(())
    }

    fn force_flush(&self) -> OTelSdkResult {
        Ok(())
    }

    fn shutdown_with_timeout(&self, _: Duration) -> OTelSdkResult {
        Ok(())
    }

    fn temporality(&self) -> Temporality {
        Temporality::Cumulative
    }
}

#[test]
fn both_exports_agree_beyond_the_sdks_default_limit_and_after_a_gauge_goes() {
    let (receiver, prometheus) = (Receiver::default(), Prometheus::new().unwrap());
    let (provider, page) = (
        otlp::provider(receiver.clone(), "test", SERVICES_MAX),
        prometheus.exposition(),
    );
    let fanout = FanoutBuilder::default()
        .add_recorder(prometheus)
        .add_recorder(OtlpRecorder::new(&provider))
        .build();
    let assert_agreement = || {
        provider.force_flush().unwrap();
        let text = page.render(None, Instant::now());
        let scraped = samples(&text)
            .filter(|(sample, _)| !sample.contains("_bucket{"))
            .map(|(sample, value)| {
                let (name, labels) = sample.trim_end_matches('}').split_once('{').unwrap();
                (sorted(name, labels.split(',').map(String::from)), value)
            });
        assert!(scraped.collect::<BTreeMap<_, _>>() == *receiver.0.lock());
    };
    metrics::with_local_recorder(&fanout, || {
        let lane = LaneMetrics::new("l", SERVICES_MAX);
        let recoveries = [(("api".into(), Category::Network), vec![1500])].into();
        lane.record(
            &Tally {
                recoveries,
                ..tally([ended(Ending::Recovered, 1.0)])
            },
            0,
        );
        lane.record(
            &tally((0..3000).map(|n| failure(&format!("s{}", n % 20), &format!("C{n}")))),
            0,
        );
        assert_agreement();
        lane.owner(false);
        assert_agreement();
    });
}
