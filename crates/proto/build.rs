//! Generates the types, their JSON mapping and the gRPC stubs from `proto/`, without protoc.

use std::{env, error::Error, fs, path::PathBuf};

use prost::Message;

const FILES: [&str; 2] = ["faultgate/v1/gateway.proto", "faultgate/journal/v1/journal.proto"];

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
    for key in [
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
    Ok(())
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
