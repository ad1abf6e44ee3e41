//! Generates the types, their JSON mapping and the gRPC stubs from `proto/`, without protoc.

use std::{env, error::Error, fs, path::PathBuf};

use prost::Message;

const FILES: [&str; 2] = ["faultgate/v1/gateway.proto", "faultgate/journal/v1/journal.proto"];
/// The methods that the server trait had in the first release.
const FIRST_CALLS: [&str; 7] = [
    "publish",
    "subscribe",
    "list_conditions",
    "dismiss_condition",
    "relay_action",
    "explain",
    "get_gateway",
];

fn main() -> Result<(), Box<dyn Error>> {
    let out = PathBuf::from(env::var("OUT_DIR")?);
    let manifest = PathBuf::from(env::var("CARGO_MANIFEST_DIR")?);
    // `proto` is a link, which `cargo package` flattens. A checkout without links has the original.
    let root = Some(manifest.join("proto"))
        .filter(|link| link.is_dir())
        .unwrap_or(manifest.join("../../proto"));
    println!("cargo::rerun-if-changed={}", root.display());

    let public = protox::compile(&FILES[..1], [&root])?.encode_to_vec();
    fs::write(out.join("descriptors.bin"), &public)?;
    pbjson_build::Builder::new()
        .register_descriptors(&public)?
        .extern_path(".google.protobuf", "crate")
        .btree_map(["."])
        .ignore_unknown_fields()
        .ignore_unknown_enum_variants()
        .build(&[".faultgate.v1"])?;
    let json_mapping = out.join("faultgate.v1.serde.rs");
    fs::write(
        &json_mapping,
        tolerate_unknown_enum_values(&fs::read_to_string(&json_mapping)?),
    )?;

    let mut config = prost_build::Config::new();
    config
        .btree_map(["."])
        .bytes([".faultgate.journal"])
        .compile_well_known_types();
    config
        .extern_path(".google.protobuf", "crate")
        .boxed(".faultgate.journal.v1.FeedItem.item.notice");
    config.boxed(".faultgate.journal.v1.Operation.whereabouts");
    config.boxed(".faultgate.journal.v1.FeedItem.item.incident");
    config.boxed(".faultgate.journal.v1.Outage.early");
    for key in [
        "ServiceKey",
        "MinuteKey",
        "HitKey",
        "EndedKey",
        "OperationKey",
        "PendingCountKey",
        "TrackerKey",
        "HistoryKey",
        "SuggestionsKey",
    ] {
        config.type_attribute(format!(".faultgate.journal.v1.{key}"), "#[derive(PartialOrd, Ord)]");
    }
    #[cfg(feature = "grpc")]
    config.service_generator(
        tonic_prost_build::configure()
            .build_transport(false)
            .service_generator(),
    );
    config.compile_fds(protox::compile(FILES, [&root])?)?;
    let stubs = out.join("faultgate.v1.rs");
    fs::write(&stubs, make_later_calls_optional(&fs::read_to_string(&stubs)?))?;
    Ok(())
}

/// Gives each method of the server trait that the first release lacked a body that answers UNIMPLEMENTED, so that
/// an implementation of that release's trait still compiles. tonic's own option for this changes the type of `subscribe`.
fn make_later_calls_optional(code: &str) -> String {
    const BODY: &str = r#" { drop(request); Err(tonic::Status::unimplemented("this server lacks the call")) }"#;
    let mut rewritten = String::new();
    let mut needs_body = false;
    for line in code.lines() {
        // The client's methods begin with `pub`.
        if let Some(signature) = line.trim_start().strip_prefix("async fn ") {
            let name = signature.split('(').next().unwrap_or_default();
            needs_body = !FIRST_CALLS.contains(&name);
        }
        match line.strip_suffix(';').filter(|_| needs_body) {
            Some(end_of_signature) => {
                rewritten.extend([end_of_signature, BODY, "\n"]);
                needs_body = false;
            }
            None => rewritten.extend([line, "\n"]),
        }
    }
    rewritten
}

/// pbjson refuses to write a whole message if it holds one enum value from a later release, and has no option
/// for that. This rewrites each such refusal in its code, so that the value is written as unspecified.
fn tolerate_unknown_enum_values(code: &str) -> String {
    const REFUSAL: &str = r#".map_err(|_| serde::ser::Error::custom(format!("Invalid variant"#;
    const FALLBACK: &str = ".or_else(|_| Ok::<_, S::Error>(Default::default()))";
    let rewrite = |line: &str| match line.rsplit_once(")))") {
        Some((call, rest)) if call.trim_start().starts_with(REFUSAL) => format!("{FALLBACK}{rest}\n"),
        _ => format!("{line}\n"),
    };
    code.lines().map(rewrite).collect()
}
