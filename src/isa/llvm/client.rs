//! Our side of a helper process: it asks, and starts another when the helper dies.

use std::io::{self, BufReader, BufWriter, ErrorKind, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use super::search::Library;
use super::server::{self, read_bytes, read_number, write_bytes, write_number};
use super::{HELPER_COMMAND, IS_GUEST, PROGRAM, Request};
use crate::isa::instruction::Opcodes;
use crate::isa::{Instruction, Site};

/// A helper forgets what it has decoded when it has more instructions than this.
const MOST_REMEMBERED: usize = 150_000;
/// A function on which LLVM crashes more often than this is not code.
const MOST_CRASHES: usize = 16;
const PATIENCE: Duration = Duration::from_secs(300);

pub enum Failure {
    /// This library cannot decode this processor, and why.
    Refused(String),
    NotCode,
    Io(io::Error),
}

pub struct Client {
    library: &'static Library,
    helper: Option<Helper>,
    opcodes: Opcodes,
}

impl Client {
    pub fn new(library: &'static Library) -> Self {
        Self {
            library,
            helper: None,
            opcodes: Opcodes::default(),
        }
    }

    pub(super) fn decode(&mut self, request: Request<'_>) -> Result<Vec<Site>, Failure> {
        let mut sites = Vec::with_capacity(request.code.len() / 5);
        for crashes in 0..=MOST_CRASHES {
            let mut helper = self
                .helper
                .take()
                .map_or_else(|| Helper::start(self.library), Ok)?;
            let is_stepwise = crashes > 0;
            let accepted = helper.ask(rest(request, &sites), is_stepwise);
            let is_accepted = accepted.is_ok();
            let answered =
                accepted.and_then(|()| helper.receive(request, &mut self.opcodes, &mut sites));
            match answered {
                Ok(()) => {
                    self.helper = Some(helper);
                    return Ok(sites);
                }
                Err(error) if !is_death(&error) => return Err(Failure::Io(error)),
                Err(_) if !is_stepwise => {}
                Err(_) if is_accepted => sites.push(self.unknown(rest(request, &sites))),
                Err(_) => {
                    return Err(Failure::Refused("too old".into()));
                }
            }
        }
        Err(Failure::NotCode)
    }

    fn unknown(&mut self, rest: Request<'_>) -> Site {
        let (size, text) = server::unknown_instruction(rest.code, rest.target.family);
        Site {
            address: rest.address,
            instruction: Arc::new(self.opcodes.decoded(&text, size as u32)),
        }
    }
}

/// The part of the request that comes after `sites`.
fn rest<'a>(request: Request<'a>, sites: &[Site]) -> Request<'a> {
    let address = sites.last().map_or(request.address, Site::end);
    let code = &request.code[address.wrapping_sub(request.address) as usize..];
    Request {
        code,
        address,
        ..request
    }
}

fn is_death(error: &io::Error) -> bool {
    matches!(
        error.kind(),
        ErrorKind::UnexpectedEof | ErrorKind::BrokenPipe | ErrorKind::ConnectionReset
    )
}

/// It ends when this is dropped, or when its socket closes. A detached one is no child of ours.
struct Process(Option<Child>);

impl Process {
    fn start(library: &Path) -> io::Result<(Self, UnixStream)> {
        let (ours, theirs) = UnixStream::pair()?;
        let program = PROGRAM.get().map_or(Path::new("rocpmc"), |path| path);
        let mut command = Command::new(program);
        let is_guest = IS_GUEST.load(Relaxed);
        command
            .arg(HELPER_COMMAND)
            .args(is_guest.then_some("--detach"))
            .arg("--")
            .arg(library)
            .stdin(OwnedFd::from(theirs));
        let child = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn();
        let named = |error| io::Error::other(format!("{}: {error}", program.display()));
        let mut child = child.map_err(named)?;
        if is_guest {
            // The application may have collected it first.
            let _ = child.wait();
        }
        Ok((Self((!is_guest).then_some(child)), ours))
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        if let Some(child) = &mut self.0 {
            let _ = child.kill().and_then(|()| child.wait());
        }
    }
}

struct Helper {
    socket: BufReader<UnixStream>,
    /// By the helper's numbers.
    instructions: Vec<Arc<Instruction>>,
    _process: Process,
}

impl Helper {
    fn start(library: &Library) -> Result<Self, Failure> {
        let (process, socket) = Process::start(&library.path).map_err(Failure::Io)?;
        socket
            .set_read_timeout(Some(PATIENCE))
            .map_err(Failure::Io)?;
        let mut socket = BufReader::with_capacity(1 << 16, socket);
        match read_bytes(&mut socket) {
            Ok(why) if why.is_empty() => Ok(Self {
                socket,
                instructions: Vec::new(),
                _process: process,
            }),
            Ok(why) => Err(Failure::Refused(String::from_utf8_lossy(&why).into_owned())),
            Err(error) if is_death(&error) => {
                Err(Failure::Refused("it crashes when loaded".into()))
            }
            Err(error) => Err(Failure::Io(error)),
        }
    }

    fn ask(&mut self, request: Request<'_>, is_stepwise: bool) -> io::Result<()> {
        let is_full = self.instructions.len() > MOST_REMEMBERED;
        if is_full {
            self.instructions.clear();
        }
        let flags = (server::WAVE64 * u32::from(request.is_wave64))
            | (server::STEPWISE * u32::from(is_stepwise))
            | (server::FORGET * u32::from(is_full));
        let mut output = BufWriter::new(self.socket.get_ref());
        write_number(&mut output, flags)?;
        write_bytes(&mut output, request.target.name.as_bytes())?;
        write_bytes(&mut output, request.code)?;
        output.flush()?;
        drop(output);
        match read_number(&mut self.socket)? {
            server::READY => Ok(()),
            _ => Err(ErrorKind::InvalidData.into()),
        }
    }

    fn receive(
        &mut self,
        request: Request<'_>,
        opcodes: &mut Opcodes,
        sites: &mut Vec<Site>,
    ) -> io::Result<()> {
        let rest = rest(request, sites);
        let mut offset = 0;
        while offset < rest.code.len() {
            let mut number = read_number(&mut self.socket)?;
            if number == server::NEW {
                let (size, text) = (
                    read_number(&mut self.socket)?,
                    read_bytes(&mut self.socket)?,
                );
                number = self.instructions.len() as u32;
                self.instructions.push(Arc::new(
                    opcodes.decoded(&String::from_utf8_lossy(&text), size),
                ));
            }
            let instruction = self
                .instructions
                .get(number as usize)
                .ok_or(ErrorKind::InvalidData)?;
            sites.push(Site {
                address: rest.address + offset as u64,
                instruction: instruction.clone(),
            });
            offset += instruction.size() as usize;
        }
        Ok(())
    }
}
