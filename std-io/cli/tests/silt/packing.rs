//! Folders of files, into a log and back.

use std::fs;

use siltlog::{Blob, Record, Writer};

use crate::{Folder, fails};

fn files() -> [(&'static str, Vec<u8>); 4] {
    let large = (0..300_000u32).flat_map(|n| (n / 3).to_le_bytes()).collect();
    [
        ("a.txt", b"hello".into()),
        ("deep/er/empty", vec![]),
        ("deep/large.bin", large),
        ("温度.csv", vec![0x1e, 0xc0, 0]),
    ]
}

fn with_files() -> Folder {
    let folder = Folder::new();
    fs::create_dir_all(folder.path("in/deep/er")).unwrap();
    files().into_iter().for_each(|(name, content)| folder.write(&format!("in/{name}"), content));
    folder
}

#[test]
fn a_folder_comes_back_as_it_was() {
    let folder = with_files();
    let mut sizes = Vec::new();
    for options in ["", " --compress", " --ram 4096", " --ram 4096 --compress"] {
        // The log lies in the folder that it packs, and is left out.
        assert_eq!(folder.silt(&format!("import in -o in/all.silt --force{options}")).status, 0);
        assert_eq!(
            folder.silt("cat in/all.silt -c name,size").out,
            "name,size\na.txt,5\ndeep/er/empty,0\ndeep/large.bin,1200000\n温度.csv,3\n"
        );
        assert_eq!(folder.silt("extract in/all.silt -o out --force").status, 0);
        assert!(files().iter().all(|(name, content)| fs::read(folder.path("out").join(name)).unwrap() == *content));
        sizes.push(fs::metadata(folder.path("in/all.silt")).unwrap().len() / 600_000);
    }
    assert_eq!(sizes, [2, 0, 2, 0]);
    fails(folder.silt("extract in/all.silt -o out"), 1, "add --force");
}

#[test]
fn a_damaged_file_is_skipped_and_never_written_in_part() {
    let folder = with_files();
    folder.silt("import in -o all.silt");
    let mut log = fs::read(folder.path("all.silt")).unwrap();
    log[700_000] ^= 1;
    folder.write("all.silt", log);
    fails(folder.silt("extract all.silt -o out"), 3, r#""deep/large.bin" was skipped"#);
    assert_eq!(fs::read_dir(folder.path("out/deep")).unwrap().count(), 1);
    assert!(folder.path("out/温度.csv").exists());
    fails(folder.silt("cat all.silt"), 3, "rows 2..3");
    assert_eq!(folder.silt("info all.silt").status, 3);
}

#[test]
fn no_name_leads_out_of_the_folder() {
    #[derive(Record)]
    struct Packed<'a> {
        name: &'a str,
        content: Blob,
    }
    let folder = Folder::new();
    ["out", "outside"].into_iter().for_each(|name| fs::create_dir(folder.path(name)).unwrap());
    let absolute = folder.path("outside/escaped");
    let mut names =
        vec!["../outside/escaped", "a/../../outside/escaped", absolute.to_str().unwrap(), "", "."];
    #[cfg(unix)]
    {
        std::os::unix::fs::symlink(folder.path("outside"), folder.path("out/link")).unwrap();
        names.push("link/escaped");
    }
    for (index, name) in names.into_iter().enumerate() {
        let mut log = Writer::create(folder.path(&format!("{index}.silt"))).unwrap();
        let stream = log.stream::<Packed>("files").unwrap();
        let content = log.write_blob(stream, "content", &b"x"[..]).unwrap();
        log.push(stream, &Packed { name, content }).unwrap();
        log.finish().unwrap();
        fails(folder.silt(&format!("extract {index}.silt -o out --force")), 1, "cannot write");
        assert_eq!(fs::read_dir(folder.path("outside")).unwrap().count(), 0, "{name}");
    }
}
