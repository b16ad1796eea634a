//! NumPy's `.npy` files.

use std::fs::File;
use std::io::{BufReader, BufWriter, Read, Write};
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use npyz::{DType, Endianness, NpyHeader, Order, TypeChar, WriteOptions, WriterBuilder};

use super::element::{Class, Element};
use super::job::WrongCall;
use super::tensor::TensorType;

/// Reads an array of exactly that type, as row-major little-endian bytes.
pub fn read(path: &Path, ty: &TensorType) -> Result<Vec<u8>> {
    let mut file = BufReader::new(File::open(path)?);
    let header = NpyHeader::from_reader(&mut file).context("not a .npy file")?;
    let (dtype, shape) = (header.dtype(), header.shape());
    let endianness = match &dtype {
        DType::Plain(plain)
            if shape == ty.shape
                && plain.num_bytes() == Some(ty.element.bytes)
                && kinds(ty.element).contains(&plain.type_char()) =>
        {
            plain.endianness()
        }
        _ => bail!(WrongCall(format!(
            "it has shape {shape:?} and dtype {}, which is not {ty}",
            dtype.descr()
        ))),
    };

    let (mut data, expected) = (ty.allocate()?, ty.bytes());
    let found = file.take(expected as u64).read_to_end(&mut data)?;
    ensure!(
        found == expected,
        "cut short: {found} of {expected} bytes of data"
    );
    if endianness == Endianness::Big {
        data.chunks_mut(ty.element.bytes).for_each(<[u8]>::reverse);
    }
    match header.order() {
        Order::C => Ok(data),
        Order::Fortran => to_row_major(&data, header.strides(), ty),
    }
}

fn to_row_major(data: &[u8], strides: &[u64], ty: &TensorType) -> Result<Vec<u8>> {
    let size = ty.element.bytes;
    let mut rows = ty.allocate()?;
    for mut index in 0..(data.len() / size) as u64 {
        let mut source = 0;
        for (extent, stride) in ty.shape.iter().zip(strides).rev() {
            source += index % extent * stride;
            index /= extent;
        }
        rows.extend(&data[source as usize * size..][..size]);
    }
    Ok(rows)
}

pub fn write(path: &Path, ty: &TensorType, data: &[u8]) -> Result<()> {
    let order = if ty.element.bytes == 1 { '|' } else { '<' };
    let kind = kinds(ty.element)[0].to_str();
    let dtype = format!("{order}{kind}{}", ty.element.bytes).parse()?;
    let mut file = WriteOptions::new_header_only()
        .dtype(DType::Plain(dtype))
        .shape(&ty.shape)
        .writer(BufWriter::new(File::create(path)?))
        .write_header_only()?;
    file.write_all(data)?;
    Ok(file.flush()?)
}

/// The NumPy kinds that are read as this element. The first is the one written.
fn kinds(element: Element) -> &'static [TypeChar] {
    match element.class {
        Class::Float => &[TypeChar::Float],
        // NumPy has no bfloat16, so such arrays are saved as their bits.
        Class::BrainFloat => &[TypeChar::Uint, TypeChar::RawData],
        Class::Integer => &[TypeChar::Int, TypeChar::Uint],
        Class::Unsigned => &[TypeChar::Uint],
        Class::Bool => &[TypeChar::Bool],
    }
}
