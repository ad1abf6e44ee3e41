//! Runs a command to its end, and keeps the files that it is given.

use std::{ffi::OsStr, process::Stdio};

use tempfile::TempDir;
use tokio::{io::AsyncWriteExt, process::Command};

use super::within;

#[derive(Debug)]
pub(crate) struct Run {
    pub ok: bool,
    pub out: String,
    pub err: String,
}

/// `faultgate` with these arguments, split at spaces, and no variables but the given ones.
pub(crate) async fn run(arguments: &str, variables: &[(&str, &str)], input: &[u8]) -> Run {
    run_program(
        env!("CARGO_BIN_EXE_faultgate-under-test").as_ref(),
        arguments,
        variables,
        input,
    )
    .await
}

/// Like `run`, with any build of `faultgate`.
pub(crate) async fn run_program(program: &OsStr, arguments: &str, variables: &[(&str, &str)], input: &[u8]) -> Run {
    let mut command = Command::new(program);
    command
        .env_clear()
        .envs(variables.iter().copied())
        .args(arguments.split(' '))
        .kill_on_drop(true);
    let mut child = command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    child.stdin.take().unwrap().write_all(input).await.unwrap();
    let output = within(arguments, child.wait_with_output()).await.unwrap();
    let [out, err] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    Run {
        ok: output.status.success(),
        out,
        err,
    }
}

impl Run {
    /// What it printed, having succeeded.
    pub(crate) fn output(self) -> String {
        assert!(self.ok, "{self:?}");
        self.out
    }

    /// Checks that it failed, and said `cause`.
    pub(crate) fn refused(&self, cause: &str) {
        assert!(!self.ok && self.err.contains(cause), "expected {cause:?} in {self:?}");
    }
}

pub(crate) struct Files(TempDir);

impl Files {
    pub(crate) fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    /// Writes or replaces a file in one step, and returns its path.
    pub(crate) fn write(&self, name: &str, content: impl AsRef<[u8]>) -> String {
        let (draft, path) = (self.0.path().join("draft"), self.0.path().join(name));
        std::fs::write(&draft, content).unwrap();
        std::fs::rename(draft, &path).unwrap();
        path.to_str().unwrap().into()
    }
}
