//! Where the report on a failed command goes: standard error, files and GitHub's step summary.

use std::{
    env,
    fs::{self, File},
    io::{self, Write},
    path::{Path, PathBuf},
};

use faultgate_proto::v1::Report;

use crate::cli::{
    output::{OutputError, remark},
    render::plain,
    report::Format,
};

#[derive(clap::Args)]
pub(super) struct Destinations {
    /// On failure, also write the report here: JSON if the name ends in .json, else Markdown; repeatable
    #[arg(long, value_name = "FILE")]
    report: Vec<PathBuf>,
    /// On failure, also add the report to the file that GITHUB_STEP_SUMMARY names
    #[arg(long)]
    step_summary: bool,
}

impl Destinations {
    /// Prints the report in `format`, and writes it wherever else it is wanted. What fails is only remarked on.
    pub(super) fn deliver(&self, report: &Report, format: Format) {
        match format.lay_out(report) {
            // The command's last line may be unfinished.
            Ok(text) => _ = anstream::stderr().write_all(format!("\n{text}\n").as_bytes()),
            Err(error) => remark(format_args!("faultgate: {}", OutputError::Json(error))),
        }
        for path in &self.report {
            remark_if_failed(path, save(report, path));
        }
        if self.step_summary {
            match env::var_os("GITHUB_STEP_SUMMARY") {
                Some(path) if !path.is_empty() => remark_if_failed(path.as_ref(), append(report, path.as_ref())),
                _ => remark("faultgate: --step-summary did nothing, as GITHUB_STEP_SUMMARY is not set"),
            }
        }
    }
}

fn save(report: &Report, path: &Path) -> io::Result<()> {
    let format = match path.extension() {
        Some(extension) if extension.eq_ignore_ascii_case("json") => Format::Json,
        _ => Format::Markdown,
    };
    fs::write(path, format!("{}\n", format.lay_out(report)?))
}

fn append(report: &Report, path: &Path) -> io::Result<()> {
    let text = Format::Markdown.lay_out(report)?;
    let mut file = File::options().create(true).append(true).open(path)?;
    file.write_all(format!("\n{text}\n").as_bytes())
}

fn remark_if_failed(path: &Path, written: io::Result<()>) {
    if let Err(cause) = written {
        let path = plain(&path.to_string_lossy());
        remark(format_args!("faultgate: cannot write the report to {path}: {cause}"));
    }
}
