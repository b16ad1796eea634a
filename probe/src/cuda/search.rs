//! Finds a libcupti.
//!
//! The first copy that a process loads is also the one that PyTorch gets if it is imported later, and
//! PyTorch fails with one that is older than its own. So the program's copies come before any other.

use std::env;
use std::ffi::{CStr, OsStr, c_int, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::cupti::Cupti;
use crate::Settings;

/// Each name that the library has, from the newest, with the oldest driver that can run it.
const NAMES: [(&str, u32); 3] = [
    ("libcupti.so.13", 580),
    ("libcupti.so.12", 525),
    ("libcupti.so.11.8", 0),
];

/// Where NVIDIA's wheels put it, under `site-packages`.
const IN_PACKAGES: [&str; 2] = ["nvidia/cu13/lib", "nvidia/cuda_cupti/lib"];
/// Where a toolkit or conda puts it.
const IN_PREFIX: [&str; 3] = ["extras/CUPTI/lib64", "lib64", "lib"];

/// The error says what was wrong with the library, or where none was found.
pub(super) fn open(settings: &Settings) -> Result<Cupti, String> {
    let open = |path: &Path| {
        Cupti::open(path).map_err(|error| {
            let path = path.display();
            format!("{path} cannot be used as CUPTI 11.8 or later ({error}); give another with --cupti FILE")
        })
    };
    let loaded = loaded_libraries();
    let chosen = settings.cupti.as_ref().map(PathBuf::from);
    if let Some(path) = chosen.as_ref().or(named(&loaded, "libcupti.so")) {
        return open(path);
    }
    let driver = driver_version().and_then(|it| it.split('.').next()?.parse().ok());
    let driver = driver.unwrap_or(u32::MAX);
    let names = NAMES.iter().filter(|(_, oldest)| driver >= *oldest);
    let names = Vec::from_iter(names.map(|(name, _)| *name));
    let places = places(&loaded, settings);
    for place in &places {
        let dirs = library_dirs(place);
        let mut paths = names
            .iter()
            .flat_map(|name| dirs.iter().map(move |dir| dir.join(name)));
        if let Some(path) = paths.find(|path| path.is_file()) {
            return open(&path);
        }
    }
    let on_path = names
        .iter()
        .find_map(|name| Cupti::open(name.as_ref()).ok());
    on_path.ok_or_else(|| {
        let wheel = if names.len() == NAMES.len() { "nvidia-cuda-cupti" } else { "nvidia-cuda-cupti-cu12" };
        let places = Vec::from_iter(places.iter().map(|place| place.to_string_lossy()));
        format!(
            "no libcupti was found. Run `pip install {wheel}`, or give one with --cupti FILE. The search \
             was for {} in the loaded libraries, on the library path, and under {}",
            names.join(", "),
            places.join(", ")
        )
    })
}

/// The program's Python environment, then `record`'s, and then the toolkit.
fn places(loaded: &[PathBuf], settings: &Settings) -> Vec<PathBuf> {
    let variable = |name| {
        env::var_os(name)
            .filter(|it| !it.is_empty())
            .map(PathBuf::from)
    };
    let above_bin = |file: PathBuf| Some(file.parent()?.parent()?.to_owned());
    let is_packages =
        |dir: &&Path| dir.ends_with("site-packages") || dir.ends_with("dist-packages");
    let imported_from = loaded
        .iter()
        .filter_map(|it| it.ancestors().find(is_packages));
    // The executable's own path has its links resolved, which leads out of a virtual environment.
    let started_as = env::args_os().next().and_then(|it| locate(it.as_ref()));
    let python_path = env::var_os("PYTHONPATH").unwrap_or_default();

    let mut places = Vec::from_iter(env::split_paths(&python_path).filter(|it| it.is_absolute()));
    places.extend(imported_from.map(Path::to_owned));
    places.extend(started_as.and_then(above_bin));
    places.extend(
        ["VIRTUAL_ENV", "CONDA_PREFIX"]
            .into_iter()
            .filter_map(variable),
    );
    places.extend(settings.own_prefix.iter().map(PathBuf::from));
    places.extend(["CUDA_HOME", "CUDA_PATH"].into_iter().filter_map(variable));
    places.extend(["/usr/local/cuda", "/opt/cuda"].map(PathBuf::from));
    let mut seen = std::collections::HashSet::new();
    places.retain(|place| seen.insert(place.clone()));
    places
}

/// The file that a shell would start for `command`.
fn locate(command: &Path) -> Option<PathBuf> {
    if command.components().count() > 1 {
        return std::path::absolute(command).ok();
    }
    let path = env::var_os("PATH")?;
    env::split_paths(&path)
        .map(|dir| dir.join(command))
        .find(|it| it.is_file())
}

/// `place` may hold Python's packages, or be the root of an environment or a toolkit.
fn library_dirs(place: &Path) -> Vec<PathBuf> {
    let entries = place.join("lib").read_dir().into_iter().flatten().flatten();
    let pythons = entries.filter(|it| it.file_name().as_bytes().starts_with(b"python3"));
    let packages =
        pythons.flat_map(|it| ["site-packages", "dist-packages"].map(|dir| it.path().join(dir)));
    let packages = packages.chain([place.to_owned()]);
    let wheels = packages.flat_map(|packages| IN_PACKAGES.map(|dir| packages.join(dir)));
    wheels.chain(IN_PREFIX.map(|dir| place.join(dir))).collect()
}

fn named<'a>(libraries: &'a [PathBuf], start: &str) -> Option<&'a PathBuf> {
    let is_it = |name: &OsStr| name.as_bytes().starts_with(start.as_bytes());
    libraries
        .iter()
        .find(|it| it.file_name().is_some_and(is_it))
}

/// The end of the name `libcuda.so.580.65.06`. The driver cannot be asked, since it is inside `cuInit`.
pub(super) fn driver_version() -> Option<String> {
    let path = named(&loaded_libraries(), "libcuda.so")?
        .canonicalize()
        .ok()?;
    let version = path.file_name()?.to_str()?.strip_prefix("libcuda.so.")?;
    // WSL's file is `libcuda.so.1.1`, whatever its version.
    (version.find('.')? >= 3).then(|| version.to_owned())
}

fn loaded_libraries() -> Vec<PathBuf> {
    unsafe extern "C" fn add(
        library: *mut libc::dl_phdr_info,
        _: usize,
        paths: *mut c_void,
    ) -> c_int {
        // SAFETY: the loader describes one library, whose name is null or a C string, and passes on the
        // pointer to our vector.
        unsafe {
            if let Some(name) = (*library).dlpi_name.as_ref() {
                let name = OsStr::from_bytes(CStr::from_ptr(name).to_bytes());
                (*paths.cast::<Vec<PathBuf>>()).push(name.into());
            }
        }
        0
    }
    let mut paths = Vec::<PathBuf>::new();
    // SAFETY: `add` is called only before this returns, with the pointer to the vector.
    unsafe { libc::dl_iterate_phdr(Some(add), (&raw mut paths).cast()) };
    paths
}
