//! A server in which each message names a way to panic.
use std::io::{Read, Write};
use std::net::TcpListener;
use std::{panic, thread};

#[inline(never)]
fn look_up(index: usize) -> u8 {
    vec![0u8; 2][index]
}

fn main() {
    let listener = TcpListener::bind("127.0.0.1:7007").unwrap();
    for mut client in listener.incoming().flatten() {
        let mut message = [0; 64];
        while let Ok(len @ 1..) = client.read(&mut message) {
            match &message[..len] {
                b"in main" => drop(look_up(len)),
                b"in thread" => drop(thread::spawn(move || look_up(len)).join()),
                b"caught" => drop(panic::catch_unwind(|| look_up(len))),
                b"silence" => panic::set_hook(Box::new(|_| {})),
                other => eprintln!("{}", String::from_utf8_lossy(other)),
            }
            client.write_all(b"done").ok();
        }
    }
}
