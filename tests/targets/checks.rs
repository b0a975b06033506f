// A server with several panics: two in one function, two behind a helper, and one with two callers.
use std::io::{Read, Write};
use std::net::TcpListener;

fn field(line: &str, index: usize) -> u8 {
    line.as_bytes()[index]
}

fn number(line: &str) -> u8 {
    let digits = line.split(' ').nth(1).unwrap();
    digits.parse().unwrap()
}

#[inline(never)]
fn give_up(why: &str) -> ! {
    panic!("giving up: {}", why)
}

fn handle(line: &str) -> u8 {
    match line.split(' ').next() {
        Some("NEAR") => field(line, 40),
        Some("FAR") => field(line, 90) / 2,
        Some("NUMBER") => number(line),
        Some("OPEN") => give_up("no key"),
        Some("CLOSE") => give_up("no count at all"),
        _ => 0,
    }
}

fn main() {
    for mut client in TcpListener::bind("127.0.0.1:7073").unwrap().incoming().flatten() {
        let mut line = [0; 32];
        while let Ok(len @ 1..) = client.read(&mut line) {
            let answer = handle(String::from_utf8_lossy(&line[..len]).trim_end());
            let _ = client.write_all(&[answer]);
        }
    }
}
