//! Instruments a guest so that it checks its fuel wherever control leaves a function.
//!
//! Wasmtime checks fuel only at the start of a function or a loop, so the fuel for the end of one function would be
//! attributed to the next. An empty loop adds a check, but uses no fuel and changes no index.

use anyhow::{Context, Result};
use wasmparser::{BinaryReader, CodeSectionReader, FunctionBody, Operator, Parser};

/// The encoding of an empty loop, `loop end`.
const PROBE: [u8; 3] = [0x03, 0x40, 0x0b];

const HEADER_BYTES: usize = 8;
const MODULE_SECTION: u8 = 1;
const COMPONENT_SECTION: u8 = 4;
const CODE_SECTION: u8 = 10;

/// Returns a copy of `wasm` with probes inserted. `wasm` must be a valid module or component.
pub fn insert(wasm: &[u8]) -> Result<Vec<u8>> {
    let is_component = Parser::is_component(wasm);
    let mut reader = BinaryReader::new(wasm, 0);
    let mut copy = reader.read_bytes(HEADER_BYTES)?.to_vec();
    while !reader.eof() {
        let (id, size) = (reader.read_u8()?, reader.read_var_u32()?);
        let section = reader.read_bytes(size as usize)?;
        copy.push(id);
        match (is_component, id) {
            (true, MODULE_SECTION | COMPONENT_SECTION) => push_sized(&mut copy, &insert(section)?),
            (false, CODE_SECTION) => push_sized(&mut copy, &probed_code(section)?),
            _ => push_sized(&mut copy, section),
        }
    }
    Ok(copy)
}

fn probed_code(section: &[u8]) -> Result<Vec<u8>> {
    let bodies = CodeSectionReader::new(BinaryReader::new(section, 0))?;
    let mut copy = Vec::new();
    push_number(&mut copy, bodies.count() as usize);
    for body in bodies {
        push_sized(&mut copy, &probed_body(section, &body?)?);
    }
    Ok(copy)
}

fn probed_body(section: &[u8], body: &FunctionBody<'_>) -> Result<Vec<u8>> {
    use Operator::*;
    let (mut copy, mut copied, mut depth) = (Vec::new(), body.range().start, 0_u32);
    for operator in body.get_operators_reader()?.into_iter_with_offsets() {
        let (operator, offset) = operator?;
        let may_leave = match operator {
            Block { .. } | Loop { .. } | If { .. } | TryTable { .. } => {
                depth += 1;
                false
            }
            End if depth > 0 => {
                depth -= 1;
                false
            }
            Br { relative_depth }
            | BrIf { relative_depth }
            | BrOnNull { relative_depth }
            | BrOnNonNull { relative_depth }
            | BrOnCast { relative_depth, .. }
            | BrOnCastFail { relative_depth, .. } => relative_depth == depth,
            BrTable { targets } => targets.default() == depth || targets.targets().flatten().any(|to| to == depth),
            Call { .. } | CallIndirect { .. } | CallRef { .. } => true,
            ReturnCall { .. } | ReturnCallIndirect { .. } | ReturnCallRef { .. } => true,
            End | Return | Throw { .. } | ThrowRef | Unreachable => true,
            _ => false,
        };
        if may_leave {
            copy.extend(section.get(copied..offset).context("an operator is outside its section")?);
            copy.extend(PROBE);
            copied = offset;
        }
    }
    copy.extend(section.get(copied..body.range().end).context("a function is outside its section")?);
    Ok(copy)
}

fn push_sized(output: &mut Vec<u8>, bytes: &[u8]) {
    push_number(output, bytes.len());
    output.extend(bytes);
}

/// Appends `number` in the LEB128 encoding.
fn push_number(output: &mut Vec<u8>, mut number: usize) {
    while number >= 0x80 {
        output.push(number as u8 | 0x80);
        number >>= 7;
    }
    output.push(number as u8);
}
