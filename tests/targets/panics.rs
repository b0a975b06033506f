// A server that panics on request, in each of the ways in which a panic can go unnoticed.
use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Mutex;
use std::{panic, thread};

static LOCK: Mutex<()> = Mutex::new(());

#[inline(never)]
fn pick(index: usize) -> u8 {
    let table = vec![1, 2, 3];
    table[index]
}

fn serve(mut client: TcpStream) {
    let mut message = [0; 64];
    let _ = client.write_all(b"hello\n");
    while let Ok(len @ 1..) = client.read(&mut message) {
        match &message[..len] {
            b"catch" => drop(panic::catch_unwind(|| pick(len))),
            b"in_thread" => drop(thread::spawn(move || pick(len)).join()),
            b"silence" => panic::set_hook(Box::new(|_| ())),
            b"lock_twice" => drop((LOCK.lock(), LOCK.lock())),
            b"log" => eprintln!("thread 'main' panicked at src/main.rs:1:1:"),
            _ => (),
        }
        let _ = client.write_all(b"ok\n");
    }
}

fn main() {
    for client in TcpListener::bind("127.0.0.1:7008").unwrap().incoming().flatten() {
        thread::spawn(move || serve(client));
    }
}
