use std::fs::File;
use std::os::unix::fs::FileExt;

use super::*;
use crate::record::Record;

/// The ends of the smallest ring, and its file.
fn ring() -> (Writer, Reader, File) {
    let dir = tempfile::tempdir().unwrap();
    let path = dir.path().join("ring");
    let writer = Writer::with_limit(&path, (HEADER + MIN_CAPACITY) as u64).unwrap();
    let file = File::options().read(true).write(true).open(&path).unwrap();
    (writer, Reader::open(&path).unwrap(), file)
}

fn encoded(id: u32) -> Vec<u8> {
    let name = &"x".repeat(id as usize % 50);
    postcard::to_allocvec(&Record::Thread { id, name }).unwrap()
}

fn ids(reader: &mut Reader) -> Vec<u32> {
    let mut ids = Vec::new();
    let mut take = |record: Record, _| match record {
        Record::Thread { id, .. } => ids.push(id),
        other => panic!("{other:?}"),
    };
    while reader.read(&mut take) {}
    ids
}

#[test]
fn records_arrive_in_order_over_many_laps_and_outlive_their_writer() {
    let (mut writer, mut reader, _) = ring();
    assert!(reader.is_alive());
    assert_eq!(reader.pid(), std::process::id());
    let writing = std::thread::spawn(move || {
        for id in 0..5000 {
            while !writer.append(&encoded(id), false, || false) {}
        }
    });
    let mut seen = Vec::new();
    while reader.is_alive() {
        seen.extend(ids(&mut reader));
    }
    seen.extend(ids(&mut reader));
    writing.join().unwrap();
    assert_eq!(seen, Vec::from_iter(0..5000));
}

#[test]
fn a_full_ring_waits_once_and_keeps_room_for_definitions() {
    let (mut writer, mut reader, _) = ring();
    let fits = (0..).take_while(|&id| writer.append(&encoded(id), false, || false));
    let fits = fits.count();
    assert!(!writer.append(&encoded(49), false, || panic!("it waits again")));
    assert!(writer.append(&encoded(49), true, || false));
    writer.announce(10);
    writer.count_dropped(3);
    assert_eq!(ids(&mut reader).len(), fits + 1);
    assert_eq!(
        (reader.counts().dropped, reader.counts().unfinished),
        (3, 7)
    );
    assert!(writer.append(&encoded(49), false, || false));
    assert!(!writer.append(&[0; MIN_CAPACITY], true, || false));
}

#[test]
fn a_ring_closes_when_its_reader_ends_or_is_killed() {
    let (writer, reader, _) = ring();
    assert!(!writer.is_closed());
    drop(reader);
    assert!(writer.is_closed());

    let (mut writer, _reader, _) = ring();
    while writer.append(&encoded(1), false, || true) {}
    assert!(writer.is_closed());
}

#[test]
fn any_changed_byte_costs_only_the_records_from_there_on() {
    let length = FRAME + encoded(0).len();
    for offset in 0..3 * length {
        let (mut writer, mut reader, file) = ring();
        writer.announce(5);
        (0..3).for_each(|_| assert!(writer.append(&encoded(0), false, || false)));
        let (mut byte, at) = ([0], (HEADER + offset) as u64);
        file.read_exact_at(&mut byte, at).unwrap();
        file.write_all_at(&[!byte[0]], at).unwrap();
        assert_eq!(ids(&mut reader).len(), offset / length);
        assert_eq!(reader.counts().damaged, 5);
    }
}

#[test]
fn a_wild_header_or_a_file_that_was_cut_is_damage() {
    let (_writer, mut reader, file) = ring();
    file.write_all_at(&[0xff; HEADER], 0).unwrap();
    assert!(ids(&mut reader).is_empty() && reader.is_damaged());
    assert_eq!(reader.counts(), Counts::default());

    let (_writer, mut reader, file) = ring();
    file.set_len(0).unwrap();
    assert!(ids(&mut reader).is_empty() && reader.is_damaged());
}

#[test]
fn a_limit_on_files_that_leaves_no_room_is_an_error() {
    let dir = tempfile::tempdir().unwrap();
    let error = Writer::with_limit(&dir.path().join("ring"), 5000).unwrap_err();
    assert_eq!(error.kind(), std::io::ErrorKind::FileTooLarge);
    assert_eq!(dir.path().read_dir().unwrap().count(), 0);
}
