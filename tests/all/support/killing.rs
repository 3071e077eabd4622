//! Kills a run at a point that it cannot get past, so that no test depends on winning a race.

use std::io::{self, Read, Write};
use std::process::Stdio;

use super::{Project, wait_until, wasmeval};

impl Project {
    /// Starts a run of some hundred iterations, and kills it after more than 30 of them but before its end.
    ///
    /// The run prints a line for each experiment into a pipe that has room for one page, so it blocks midway.
    pub fn kill_midway(&self, arguments: &[&str]) {
        let (mut reader, mut writer) = io::pipe().unwrap();
        let mut page = [0; 4096];
        rustix::io::ioctl_fionbio(&writer, true).unwrap();
        while writer.write(&page).is_ok() {}
        rustix::io::ioctl_fionbio(&writer, false).unwrap();
        reader.read_exact(&mut page).unwrap();

        let mut child = wasmeval(&self.folder).args(arguments).stdout(writer).stderr(Stdio::null()).spawn().unwrap();
        wait_until(|| self.json(&["status"])["runs"].as_u64() > Some(30));
        child.kill().and_then(|()| child.wait()).unwrap();
        assert!(self.json(&["status"])["run"]["end"].is_null());
    }
}
