//! A command under `faultgate exec` behaves as it does alone.

use std::os::unix::process::ExitStatusExt;

use tokio::io::{AsyncBufReadExt, AsyncReadExt, BufReader};

use super::*;

#[tokio::test]
async fn bytes_and_exit_statuses_pass_through_whatever_becomes_of_the_gateway() {
    let shell = Shell::without_gateway();
    for (status, flags) in [(0, ""), (0, "--gateway ''"), (7, ""), (255, "--gateway ''")] {
        let command = format!(r#"sh -c 'cat; printf "\377\033[1m" >&2; exit {status}'"#);
        let output = shell
            .run(&format!(
                r"printf 'a\000\376\r\nb' | faultgate exec {flags} -- {command}"
            ))
            .await;
        assert_eq!(
            (output.status.code(), &output.stdout[..]),
            (Some(status), &b"a\0\xfe\r\nb"[..])
        );
        assert!(output.stderr.starts_with(b"\xff\x1b[1m"), "{output:?}");
        assert_eq!(text(&output.stderr).contains("What Failed"), status != 0);
    }
    for (program, status) in [("no-such-program", 127), ("/dev/null", 126)] {
        assert_eq!(
            shell.run(&format!("faultgate exec {program}")).await.status.code(),
            Some(status)
        );
    }
}

#[tokio::test]
async fn streams_that_share_a_destination_stay_in_order() {
    let (shell, command) = (
        Shell::without_gateway(),
        "sh -c 'for n in $(seq 500); do echo $n; echo $n. >&2; done' 2>&1",
    );
    let wrapped = shell.output(&format!("faultgate exec -- {command}")).await;
    assert!(wrapped.starts_with(&shell.output(command).await), "{wrapped}");
}

#[tokio::test]
async fn a_signal_reaches_the_command_and_its_death_is_ours() {
    let shell = Shell::without_gateway();
    let trapping = |name| format!("trap \"echo caught; exit 9\" {name}; echo ready; while sleep 0.05; do :; done");
    for (name, script, code, signal, reported) in [
        ("TERM", trapping("TERM"), Some(9), None, false),
        ("USR1", trapping("USR1"), Some(9), None, true),
        ("TERM", "echo ready; exec sleep 600".into(), None, Some(15), false),
    ] {
        let mut child = shell
            .command(&format!("exec faultgate exec -- sh -c '{script}'"))
            .spawn()
            .unwrap();
        let (mut out, mut said) = (BufReader::new(child.stdout.take().unwrap()), String::new());
        within("output while it runs", out.read_line(&mut said)).await.unwrap();
        shell.output(&format!("kill -{name} {}", child.id().unwrap())).await;
        let output = within("its end", child.wait_with_output()).await.unwrap();
        out.read_to_string(&mut said).await.unwrap();
        assert_eq!(
            (output.status.code(), output.status.signal()),
            (code, signal),
            "{script}"
        );
        assert_eq!(
            (said.contains("caught"), !output.stderr.is_empty()),
            (code.is_some(), reported),
            "{script}"
        );
    }
    let crashed = shell.run("exec faultgate exec -- sh -c 'kill -SEGV $$'").await;
    assert_eq!(crashed.status.signal(), Some(11));
    assert_has(&text(&crashed.stderr), &["CRASHED"]);
    let nohup = "trap '' HUP; faultgate exec -- sh -c 'kill -HUP $$; echo survived'";
    assert_eq!(shell.output(nohup).await, "survived\n");
}

#[tokio::test]
async fn a_reader_that_leaves_stops_the_command_and_a_full_disk_is_no_success() {
    let shell = Shell::without_gateway();
    let output = shell.run("(faultgate exec -- yes; echo $? >&2) | head -n 1").await;
    assert_eq!([text(&output.stdout), text(&output.stderr)], ["y\n", "141\n"]);
    let output = shell.run("faultgate exec -- echo lost > /dev/full").await;
    assert!(
        output.status.code() == Some(1) && text(&output.stderr).contains("No space left"),
        "{output:?}"
    );
}

#[tokio::test]
async fn a_process_that_is_left_running_neither_holds_us_up_nor_loses_its_output() {
    let script = "mkfifo go; faultgate exec -- sh -c '(cat go; echo still here) &'; echo exec is over > go";
    assert_eq!(
        Shell::without_gateway().output(script).await,
        "exec is over\nstill here\n"
    );
}

#[tokio::test]
async fn memory_does_not_grow_with_the_output() {
    let peak = "grep VmHWM /proc/$PPID/status >&2";
    let flood = "head -c 40000000 /dev/zero; yes a line | head -c 40000000";
    let script = format!("faultgate exec -- sh -c 'head -c 999999 /dev/zero; {peak}; {flood}; {peak}' | wc -c");
    let output = Shell::without_gateway().run(&script).await;
    let said = text(&output.stderr);
    let peaks: Vec<u64> = said
        .lines()
        .take(2)
        .map(|line| line.split_whitespace().nth(1).unwrap().parse().unwrap())
        .collect();
    assert_eq!(text(&output.stdout).trim(), "80999999");
    assert!(peaks[1] < peaks[0] + 8000, "{said}");
}
