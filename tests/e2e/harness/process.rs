//! A child process whose log can be waited on.

use std::{
    io::{BufRead, BufReader},
    process::{Child, Command, ExitStatus, Stdio},
};

use tokio::sync::watch;

use super::{eventually, within};

/// Dropping it is `kill -9`. If the test is failing, that also prints its log.
pub(crate) struct Process {
    child: Child,
    log: watch::Receiver<Vec<String>>,
}

impl Process {
    pub(super) fn spawn(command: &mut Command) -> std::io::Result<Self> {
        let mut child = command
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .stderr(Stdio::piped())
            .spawn()?;
        let lines = BufReader::new(child.stderr.take().unwrap())
            .lines()
            .map_while(Result::ok);
        let (writer, log) = watch::channel(Vec::new());
        std::thread::spawn(move || lines.for_each(|line| writer.send_modify(|log| log.push(line))));
        Ok(Self { child, log })
    }

    /// Waits for the first line on standard error that contains `text`.
    pub(crate) async fn logged(&self, text: &str) -> String {
        let find = |log: &Vec<String>| log.iter().find(|line| line.contains(text)).cloned();
        let mut log = self.log.clone();
        let found = within(&format!("{text:?} in the log"), log.wait_for(|log| find(log).is_some())).await;
        find(&found.unwrap_or_else(|_| panic!("the process ended without logging {text:?}"))).unwrap()
    }

    /// All that it has written to standard error so far.
    pub(crate) fn transcript(&self) -> String {
        self.log.borrow().join("\n")
    }

    /// Sends a signal by its name, such as `TERM`.
    pub(crate) fn signal(&self, name: &str) {
        let kill = format!("kill -{name} {}", self.child.id());
        assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
    }

    pub(crate) async fn terminate(&mut self) -> ExitStatus {
        self.stop("TERM").await
    }

    pub(super) async fn stop(&mut self, signal: &str) -> ExitStatus {
        self.signal(signal);
        eventually("the process to exit", async || self.child.try_wait().unwrap().is_some()).await;
        self.child.wait().unwrap()
    }
}

#[cfg(any(feature = "bench", feature = "chaos"))]
impl Process {
    pub(crate) fn id(&self) -> u32 {
        self.child.id()
    }

    #[cfg(feature = "chaos")]
    pub(crate) fn times_logged(&self, text: &str) -> usize {
        self.log.borrow().iter().filter(|line| line.contains(text)).count()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
        if std::thread::panicking() {
            eprintln!(
                "--- log of process {}\n{}",
                self.child.id(),
                self.log.borrow().join("\n")
            );
        }
    }
}
